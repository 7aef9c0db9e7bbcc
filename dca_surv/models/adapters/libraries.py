"""The fitting libraries: they are optional, and they have errors of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from dca_surv.errors import InputError


def require(*modules: str) -> None:
    """Say what to install if one of `modules` is absent."""
    try:
        for module in modules:
            import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Fitting and reading models needs {error.name}, which is not installed. In the "
            'project\'s folder, run: pip install ".[models]"'
        ) from error


@contextmanager
def library_errors(problem: str) -> Iterator[None]:
    """A library's refusal as an InputError. Its text is left out: it may quote a participant."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError, RuntimeWarning) as error:
        raise InputError(
            f"{problem} ({type(error).__name__}). Look for missing values, text where numbers are "
            "needed, a wrong number of columns, or too few events for so many predictors."
        ) from error
