"""The columns of each table that a decision curve gives, for one panel."""

from itertools import groupby

import numpy as np

from dca_surv.curve.panel import Columns, Panel, interval_columns
from dca_surv.estimate.compiled import Floats
from dca_surv.estimate.net_benefit import gap, odds, ratio
from dca_surv.estimate.normal_draws import expected_value_of_perfect_information
from dca_surv.estimate.stratum import TREAT_ALL, TREAT_NONE
from dca_surv.estimate.uncertainty import SPARSE_BELOW, status
from dca_surv.spec.settings import Settings


def _strategy_columns(panel: Panel, settings: Settings) -> Columns:
    names = np.array(settings.strategies, object)[:, None]
    return {"model": names, "threshold": panel.sample.thresholds}


def curve_columns(panel: Panel, settings: Settings, band_values: Floats | None) -> Columns:
    sample, estimate = panel.sample, panel.curves
    benefit = estimate.value
    band_z = None if band_values is None else band_values[:, None]
    interval, optional = interval_columns(estimate, panel.replicates, settings.level, band_z)
    return _strategy_columns(panel, settings) | {
        "net_benefit": benefit,
        **interval,
        "status": status(benefit, estimate.sparse),
        "n": panel.outcomes.sum(),
        "n_positive": sample.count.astype(np.int64),
        "prevalence": sample.prevalence,
        "test_pos_rate": sample.positive,
        "tp_rate": sample.tp_rate,
        "fp_rate": sample.fp_rate,
        "harm": sample.harm,
        "standardized_net_benefit": ratio(benefit, sample.prevalence),
        "net_intervention_avoided": ratio(
            gap(benefit, benefit[TREAT_ALL]), odds(sample.thresholds)
        ),
        **optional,
    }


def cohort_columns(panel: Panel) -> Columns:
    _, events, competing, censored = panel.outcomes
    return {
        "n": panel.outcomes.sum(),
        "events": events,
        "competing": competing,
        "censored": censored,
        "observed_risk": panel.sample.prevalence,
    }


def consequence_columns(panel: Panel, settings: Settings) -> Columns:
    sample = panel.sample
    tp, fp = sample.tp_rate, sample.fp_rate
    fn, tn = sample.missed()
    negatives = sample.count[TREAT_ALL] - sample.count

    def share(part: Floats, rest: Floats) -> Floats:
        return part / np.where(part + rest > 0, part + rest, np.nan)

    return _strategy_columns(panel, settings) | {
        "flagged": 1000 * sample.positive,
        "events_flagged": 1000 * tp,
        "events_missed": 1000 * fn,
        "flagged_without_event": 1000 * fp,
        "sensitivity": share(tp, fn),
        "specificity": share(tn, fp),
        "ppv": share(tp, fp),
        "npv": share(tn, fn),
        "status": status(
            tp + fn, panel.curves.sparse | ((negatives > 0) & (negatives < SPARSE_BELOW))
        ),
    }


def evpi_columns(panel: Panel, seed: int) -> Columns:
    evpi = expected_value_of_perfect_information(panel.sample, seed)
    sparse = np.asarray(panel.curves.sparse.any(axis=0))
    return {"threshold": panel.sample.thresholds, "evpi": evpi, "status": status(evpi, sparse)}


def range_columns(panel: Panel, settings: Settings) -> Columns:
    estimate, thresholds = panel.curves, panel.sample.thresholds
    simplest_first = np.array([TREAT_NONE, TREAT_ALL, *range(len(settings.risks))])
    benefit = estimate.value[simplest_first]
    highest = benefit.max(axis=0)
    leader = simplest_first[(gap(benefit, highest) == 0).argmax(axis=0)]
    names = np.array(settings.strategies, object)[leader]
    names[np.isnan(highest)] = None
    states = status(highest, estimate.sparse[leader, np.arange(len(thresholds))])
    runs = [list(run) for _, run in groupby(range(len(names)), lambda k: (names[k], states[k]))]
    first, last = [run[0] for run in runs], [run[-1] for run in runs]
    return {
        "model": names[first],
        "threshold_from": thresholds[first],
        "threshold_to": thresholds[last],
        "status": states[first],
    }
