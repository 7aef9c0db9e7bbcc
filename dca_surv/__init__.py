"""Decision curves for binary and censored outcomes."""

from importlib import import_module
from typing import TYPE_CHECKING

from dca_surv.errors import DataWarning, InputError

if TYPE_CHECKING:
    from dca_surv.analysis import decision_curve
    from dca_surv.biobank.cohort import Cohort, build_cohort
    from dca_surv.biobank.simulate import simulate_extract
    from dca_surv.models.calibration import Calibration, calibration
    from dca_surv.models.cross_fit import cross_fit
    from dca_surv.models.predict import predict_risk
    from dca_surv.models.strategies import add_score, two_stage
    from dca_surv.published import implied_threshold, net_benefit
    from dca_surv.results.comparison import Comparison
    from dca_surv.results.curve import DecisionCurve
    from dca_surv.simulate import simulate_cohort
    from dca_surv.study.report import report
    from dca_surv.study.run import run_study

__all__ = [
    "Calibration",
    "Cohort",
    "Comparison",
    "DataWarning",
    "DecisionCurve",
    "InputError",
    "add_score",
    "build_cohort",
    "calibration",
    "cross_fit",
    "decision_curve",
    "implied_threshold",
    "net_benefit",
    "predict_risk",
    "report",
    "run_study",
    "simulate_cohort",
    "simulate_extract",
    "two_stage",
]

# Names load on first use, so that importing the package costs neither pandas nor Numba.
_HOMES = {
    "Calibration": "models.calibration",
    "Cohort": "biobank.cohort",
    "Comparison": "results.comparison",
    "DecisionCurve": "results.curve",
    "add_score": "models.strategies",
    "build_cohort": "biobank.cohort",
    "calibration": "models.calibration",
    "cross_fit": "models.cross_fit",
    "decision_curve": "analysis",
    "implied_threshold": "published",
    "net_benefit": "published",
    "predict_risk": "models.predict",
    "report": "study.report",
    "run_study": "study.run",
    "simulate_cohort": "simulate",
    "simulate_extract": "biobank.simulate",
    "two_stage": "models.strategies",
}

if not TYPE_CHECKING:  # hidden from type checkers, which would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
