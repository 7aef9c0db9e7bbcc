"""`decision_curve`: inputs, estimate, results."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

from dca_surv.curve.build import panels_of_digest, panels_of_people
from dca_surv.curve.digest import read_digest
from dca_surv.curve.plausibility import warn_if_implausible
from dca_surv.curve.result import DecisionCurve
from dca_surv.errors import collected_warnings
from dca_surv.people.censoring import Censoring, with_censoring
from dca_surv.read.table import Table
from dca_surv.spec.settings import check_settings
from dca_surv.spec.thresholds import refuse_one_each


def decision_curve(
    data: Any,
    risks: str | Iterable[str] | Mapping[str, str | Mapping[float, str]],
    event: str,
    *,
    time: str | None = None,
    horizon: float | Iterable[float] | None = None,
    thresholds: float | Iterable[float] | None = None,
    threshold_column: str | None = None,
    cause: Any = None,
    competing: Any = None,
    no_event: Any = None,
    weights: str | None = None,
    prevalence: float | Mapping[Hashable, float] | None = None,
    harm: Mapping[str, float | str] | None = None,
    by: str | Iterable[str] | None = None,
    censoring: str | None = None,
    cluster: str | None = None,
    imputation: str | None = None,
    missing: Literal["raise", "drop"] = "raise",
    level: float = 0.95,
) -> DecisionCurve:
    """Net benefit of acting on each model, of treating everyone and of treating no one.

    A person is positive at threshold t when risk >= t, and net benefit is
    TP/n - FP/n x t/(1 - t) - harm. TP and FP by the horizon come from the Kaplan-Meier estimate, or
    with competing events the Aalen-Johansen estimate, among the positives. Where censoring
    depends on the risks enough to bias that, people are weighted for it.

    Args:
        data: A pandas, Polars, Arrow or Dask frame, a mapping of arrays, or the path of a file or
            of a folder of Parquet files. It is never changed.
        risks: Columns of absolute risk by the horizon: one, several, `{label: column}` or, for
            several horizons, `{label: {horizon: column}}`.
        event: The outcome column.
        time: The follow-up column. Pass it with `horizon`, or neither for a binary outcome.
        horizon: One time or several, in the unit of `time`.
        thresholds: From 0 up to but not including 1. The default is 0.01, 0.02 ... 0.99.
        threshold_column: In place of `thresholds`, a column of each person's own.
        cause: The value or values of `event` that mean the event. The default is 1, True or Yes.
        competing: Those that mean a competing event.
        no_event: Those that mean no event, or censored. The default is 0, False or No.
        weights: A column of sampling weights.
        prevalence: For a case-control sample with a binary outcome, the population's risk. With
            `by`, `{group: risk}`.
        harm: `{model: harm per person}`, in true positives; a number or a column.
        by: A column, or several, of subgroups.
        censoring: What leaving follow-up depends on. A formula such as "age + site" weights people
            for it, and "independent" never does. By default they are weighted if censoring depends
            on the risks enough to matter.
        cluster: A column of each row's family, patient or centre.
        imputation: A column that numbers stacked imputed copies. Copy 0 is left out.
        missing: "drop" leaves anyone with a missing value out of every model, and counts them.
        level: The confidence level of intervals and bands.

    Raises:
        InputError: If the input cannot give a trustworthy result.

    Warns:
        DataWarning: If predicted and observed risk are too far apart to be of the same thing,
            or if the default check weights for censoring.

    >>> data = {"risk": [0.9, 0.6, 0.3, 0.1], "years": [1, 2, 6, 7], "event": [1, 0, 0, 0]}
    >>> curve = decision_curve(data, "risk", "event", time="years", horizon=5, thresholds=0.2)
    >>> curve.to_frame()[["model", "threshold", "net_benefit"]]
            model  threshold  net_benefit
    0        risk        0.2       0.1250
    1   treat_all        0.2       0.0625
    2  treat_none        0.2       0.0000
    """
    settings = check_settings(locals())
    with collected_warnings() as warnings, Table(data) as table:
        digest = read_digest(table, data, settings)
        refuse_one_each(thresholds, digest.totals.rows)
        n, dropped = digest.totals.people, digest.totals.rows - digest.totals.people
        people, done = digest.people, Censoring()
        if people is not None:
            people, done = with_censoring(people, settings)
            n, dropped = people.n, people.n_dropped
        if people is not None and (done.weighted or settings.needs_people):
            panels = panels_of_people(people, settings)
        else:
            panels = panels_of_digest(digest, settings)
        warn_if_implausible(digest.profiles, digest.totals, panels, settings, done.weighted)
    means, fingerprint = digest.totals.mean_risks, float(digest.profiles[:, -1].sum())
    return DecisionCurve(settings, n, dropped, tuple(warnings), done, panels, means, fingerprint)
