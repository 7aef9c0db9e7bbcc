"""A methods paragraph that says what was run, and nothing that was not."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version

from dca_surv.disclosure.release import Release
from dca_surv.disclosure.rule import FEWEST_PEOPLE
from dca_surv.present.numbers import percent
from dca_surv.reporting.wording import Wording, joined, quoted


def methods_paragraph(release: Release, words: Wording, origins: Iterable[str]) -> str:
    parts = [*origins, *_estimate(release, words), *_uncertainty(release), *_others(release)]
    return " ".join(parts)


def rule_sentence(release: Release) -> str:
    least = release.rule.min_count
    if least is None:
        return (
            "Results were withheld where they, or the step between two of them, would describe "
            f"fewer than {FEWEST_PEOPLE} people."
        )
    counts = f"1 to {least - 1}" if least > 2 else "1"
    return (
        f"Results were withheld where they would show, or give by subtraction, a count of {counts}."
    )


def _estimate(release: Release, words: Wording) -> Iterator[str]:
    settings, thresholds = release.settings, release.settings.thresholds
    span = (
        f"{len(thresholds)} thresholds from {percent(thresholds[0])} to {percent(thresholds[-1])}"
    )
    span = span if len(thresholds) > 1 else f"a threshold of {percent(thresholds[0])}"
    yield (
        f"We used decision curve analysis to compare acting on {quoted(settings.risks)} with "
        f"treating everyone and treating no one, at {span}. A person was positive when their risk "
        "was at or above the threshold, t. Net benefit was the proportion of true positives minus "
        "that of false positives multiplied by t/(1 \N{MINUS SIGN} t)."
    )
    if settings.horizons:
        estimator = "Aalen\N{EN DASH}Johansen" if settings.competing else "Kaplan\N{EN DASH}Meier"
        competing = ", which allows for competing events" * bool(settings.competing)
        yield (
            f"Risk by {words.durations(settings.horizons)} was estimated among the "
            f"positives with the {estimator} estimator{competing}, assuming that censoring was "
            "independent of the outcome among them."
        )
    elif settings.competing:
        yield "A competing event counted as no event."
    if settings.weights:
        yield f"People were weighted by {quoted(settings.weights)}."
    if isinstance(settings.prevalence, float):
        own = ", and within each subgroup to its own stated prevalence" * bool(release.by)
        stated = percent(settings.prevalence)
        yield f"Cases and controls were rescaled to a prevalence of {stated}{own}."
    for model, harm in settings.harm.items():
        if isinstance(harm, str):
            yield (
                f"For {quoted(model)}, the mean of each person\N{RIGHT SINGLE QUOTATION MARK}s "
                f"harm, {quoted(harm)}, was subtracted, and its sampling error entered the "
                "intervals."
            )
        else:
            yield f"For {quoted(model)}, a harm of {harm:g} per person was subtracted."
    if "Missing values" in release.tables["flow"]["step"].iloc[-1]:
        yield "People with a missing value were left out of every model."


def _uncertainty(release: Release) -> Iterator[str]:
    level = percent(release.settings.level)
    if release.replicates:
        strata = ", stratified by outcome" * bool(release.settings.prevalence)
        yield (
            f"Pointwise {level} confidence intervals for net benefit were the percentiles of "
            f"{release.replicates:,} bootstrap replicates{strata} (seed {release.bootstrap_seed}), "
            "widened where few people decided the result."
        )
    else:
        yield (
            f"Pointwise {level} confidence intervals for net benefit came from "
            "infinitesimal-jackknife standard errors, with a small-sample correction that adds a "
            "notional best and worst outcome."
        )
    if release.band_seed is not None:
        yield (
            f"Simultaneous {level} bands, which hold at all thresholds at once, came from "
            f"simulating the estimates as correlated normal variables (seed {release.band_seed})."
        )
    if release.comparisons:
        yield "Differences were paired, and the test trade-off was the reciprocal of a gain."
    fixed = ["predicted risks", *["weights"] * bool(release.settings.weights)]
    fixed += ["prevalence"] * bool(release.settings.prevalence)
    yield f"Intervals took people as independent, and the {joined(fixed)} as fixed."


def _others(release: Release) -> Iterator[str]:
    if "calibration" in release.tables:
        weighted = ", both weighted by the inverse probability of remaining uncensored"
        yield (
            "Calibration was assessed by observed against expected risk, overall and by risk "
            "group, and accuracy by the area under the receiver operating characteristic curve "
            f"(AUC) and the Brier score{weighted * bool(release.settings.horizons)}."
        )
    if release.by:
        yield (
            f"Net benefit was also estimated within groups of {quoted(release.by)}, with no "
            "adjustment for multiple comparisons."
        )
    if release.rule.min_count != 1:
        yield rule_sentence(release)
    yield f"Analyses used dca_surv {version('dca_surv')}."
