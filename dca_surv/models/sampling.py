"""Sampling weights, given or implied by a case-control sample's prevalence."""

import numpy as np

from dca_surv.estimate.people import EVENT
from dca_surv.inputs.options import Settings
from dca_surv.inputs.rows import Rows, refuse_one_kind
from dca_surv.models.transforms import Floats


def population_weights(rows: Rows, settings: Settings) -> Floats | None:
    """The weights that make the sample stand for its population; None if everyone weighs 1."""
    if not isinstance(settings.prevalence, float):
        return rows.weight
    refuse_one_kind(rows.status, rows.weight, settings)
    weight = np.ones(len(rows.status)) if rows.weight is None else rows.weight
    case = rows.status == EVENT
    cases, controls = weight[case].sum(), weight[~case].sum()
    scale: Floats = np.where(
        case, settings.prevalence / cases, (1 - settings.prevalence) / controls
    )
    return weight * scale
