"""The `dca-surv` command."""

import warnings
from typing import Any

import click

from dca_surv.cli.calibration import calibration
from dca_surv.cli.cohort import cohort
from dca_surv.cli.curve import curve
from dca_surv.cli.demo import demo
from dca_surv.cli.flags import in_flags, say
from dca_surv.cli.init import init
from dca_surv.cli.run import run
from dca_surv.errors import DataWarning, InputError


class _PlainErrors(click.Group):
    """Bad input ends in one message, and suspect input in one line, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", DataWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except InputError as error:
                message = in_flags(str(error), self.commands[ctx.invoked_subcommand or ""])
            except BrokenPipeError:  # click ends quietly
                raise
            except OSError as error:
                message = f"{error.filename or 'Cannot print'}: {error.strerror}."
            say(f"Error: {message}", err=True)
            raise click.exceptions.Exit(1)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            # Click would keep the last value, though the user may have meant both.
            given = command.make_parser(click.Context(command, ctx, name)).parse_args(list(rest))[2]
            for option in given:
                if given.count(option) > 1 and not option.multiple:
                    raise click.UsageError(f"{option.opts[0]} can be given only once.")
        return name, command, rest


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}", err=True)


@click.group(cls=_PlainErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dca_surv")
def main() -> None:
    """Decision curves: does acting on a risk model beat treating everyone, or no one?

    Everything runs offline. Start with `dca-surv demo`.
    """


for command in (calibration, cohort, curve, demo, init, run):
    main.add_command(command)
