"""The two usual questions about a new score: add it for everyone, or for some."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dca_surv.errors import InputError
from dca_surv.formula.parse import parse_formula, quoted
from dca_surv.models.cross_fit import cross_fit
from dca_surv.people.gate import checked_risks
from dca_surv.people.precision import cuts_reached
from dca_surv.read.table import Table
from dca_surv.spec.values import listed, number


def add_score(
    data: Any,
    *,
    risk: str,
    score: str | Sequence[str],
    adjust: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Cross-fitted risks from an existing clinical risk, without and with a score.

    Both models refit the clinical risk's level and slope, on the logit scale for a binary outcome
    and the complementary log-log scale otherwise, so the score gets no credit for repairing
    calibration. Compare `with_score` with `recalibrated`, not with the original.

    Args:
        data: As for `decision_curve`.
        risk: The column of clinical risks, each above 0 and below 1.
        score: The column of raw scores, on any scale; or several columns.
        adjust: A formula or a list of columns to put in both models, such as ancestry components.
        **options: `event`, and any other option of `cross_fit`.

    Returns:
        A frame like `cross_fit`'s, with the columns `recalibrated` and `with_score`.

    >>> import dca_surv as dca
    >>> data = dca.simulate_cohort(2000)
    >>> outcome = dict(event="event", time="time", horizon=10, competing=2)
    >>> list(dca.add_score(data, risk="clinical", score="prs", **outcome))
    ['recalibrated', 'with_score']
    """
    scores = listed(score)
    adjusted = [] if isinstance(adjust, str) else listed(adjust)
    if not scores or not all(isinstance(name, str) for name in [risk, *scores, *adjusted]):
        raise InputError("`risk`, `score` and `adjust` take the names of columns in `data`.")
    link = "logit" if options.get("time") is None else "cloglog"
    terms = [f"{link}({quoted(risk)})", *map(quoted, adjusted)]
    if isinstance(adjust, str):
        parse_formula(adjust)  # on its own first, so that an error quotes the user's text
        terms.append(adjust)
    base = " + ".join(terms)
    for name in set(scores).intersection(parse_formula(base).columns):
        raise InputError(
            f"The score {name!r} is also in `risk` or `adjust`. Leave it out of those."
        )
    # scale() also refuses a score that was read as text, which would count as categories.
    extended = " + ".join([base, *(f"scale({quoted(name)})" for name in scores)])
    return cross_fit(data, {"recalibrated": base, "with_score": extended}, **options)


def two_stage(
    data: Any, *, first: str, second: str, between: Sequence[float], harm: float = 0.0
) -> pd.DataFrame:
    """The risks of a strategy that gives a test only to people whose first risk is in a range.

    Args:
        data: As for `decision_curve`.
        first: The column of risks that everyone gets.
        second: The column of risks after the test. It is read only for those tested.
        between: `(low, high)`. People are tested from `low` up to but not including `high`, as
            with thresholds; a `high` of 1 includes 1.
        harm: The harm of one test, in units of net benefit.

    Returns:
        A frame with a row per row of `data`: `two_stage` (the risk to act on), `two_stage_harm`
        (`harm` if tested, else 0) and `tested`. Pass the first two to `decision_curve`, as
        `risks="two_stage", harm={"two_stage": "two_stage_harm"}`. A missing risk stays missing.

    >>> data = {"a": [0.02, 0.08, 0.3], "b": [0.01, 0.15, 0.2]}
    >>> two_stage(data, first="a", second="b", between=(0.05, 0.2), harm=0.001)
       two_stage  two_stage_harm  tested
    0       0.02           0.000   False
    1       0.15           0.001    True
    2       0.30           0.000   False
    """
    limits = [number(limit, "between") for limit in listed(between)]
    if len(limits) != 2 or not 0 <= limits[0] < limits[1] <= 1:
        raise InputError("`between` is a low and a higher risk from 0 to 1, such as (0.05, 0.2).")
    if number(harm, "harm") < 0:
        raise InputError(f"`harm` is {harm}. Pass 0 or more: it is subtracted.")
    if not (isinstance(first, str) and isinstance(second, str)):
        raise InputError("`first` and `second` take the names of columns in `data`.")
    with Table(data) as table:
        columns = table.read([first, second])
        before, after = checked_risks(columns[first]), checked_risks(columns[second])
    reached = cuts_reached(np.nan_to_num(before), limits if limits[1] < 1 else limits[:1])
    tested = (reached == 1) & ~np.isnan(before)
    if before.dtype != after.dtype:
        before, after = columns[first].doubles, columns[second].doubles
    stages = {"two_stage": np.where(tested, after, before), "two_stage_harm": tested * float(harm)}
    return pd.DataFrame(stages | {"tested": tested}, index=table.index)
