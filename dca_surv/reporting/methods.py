"""A methods paragraph that says what was run, and nothing that was not, with its references."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from dca_surv.present.numbers import figures, percent, share
from dca_surv.reporting.wording import Wording, joined, quoted
from dca_surv.spec.limits import FEWEST_TO_DESCRIBE

_SOURCES = {
    "curve": "Vickers AJ, Elkin EB. Medical Decision Making 2006. doi:10.1177/0272989X06295361",
    "censored": "Vickers AJ, et al. BMC Medical Informatics and Decision Making 2008. "
    "doi:10.1186/1472-6947-8-53",
    "survival": "McLernon DJ, et al. Annals of Internal Medicine 2023. doi:10.7326/M22-0844",
    "competing": "van Geloven N, et al. BMJ 2022. doi:10.1136/bmj-2021-069249",
}


class Methods:
    """`origins` are sentences on how the people and their risks came to be."""

    def __init__(self, words: Wording, origins: Sequence[str]) -> None:
        self.words, self.release, self.settings = words, words.release, words.release.settings
        self.references: list[str] = []
        parts = self._estimate(), self._sampling(), self._uncertainty(), self._others()
        self.paragraph = " ".join([*origins, *(sentence for part in parts for sentence in part)])

    def _cite(self, source: str) -> str:
        if _SOURCES[source] not in self.references:
            self.references.append(_SOURCES[source])
        return f"[{self.references.index(_SOURCES[source]) + 1}]"

    def _estimate(self) -> Iterator[str]:
        settings, words, named = self.settings, self.words, self.release.report.at
        low, high = percent(settings.thresholds[0]), percent(settings.thresholds[-1])
        span = f"{len(settings.thresholds)} thresholds from {low} to {high}"
        yield (
            f"We used decision curve analysis {self._cite('curve')} to compare acting on "
            f"{quoted(map(words.name, settings.risks))} with treating everyone and treating no "
            f"one, at {span if low != high else f'a threshold of {low}'}."
        )
        if named:
            yield (
                f"The named threshold{'s were' if named[1:] else ' was'} "
                f"{joined(map(percent, named))}."
            )
        if "own_threshold_curve" in self.release.tables:
            yield "Net benefit was also estimated with each person at their own threshold."
        yield (
            "A person was positive when their risk was at or above the threshold, t. Net benefit "
            "was the proportion of true positives minus that of false positives multiplied by "
            "t/(1 \N{MINUS SIGN} t)."
        )
        if settings.horizons:
            yield from self._censoring()
        elif settings.competing:
            yield "A competing event counted as no event."

    def _censoring(self) -> Iterator[str]:
        settings, done = self.settings, self.release.censoring
        lead = (
            f"Risk by {self.words.durations(settings.horizons)} was estimated among the positives"
        )
        estimator = "Aalen\N{EN DASH}Johansen" if settings.competing else "Kaplan\N{EN DASH}Meier"
        if not done.weighted:
            competing = ", which allows for competing events" * bool(settings.competing)
            yield (
                f"{lead} with the {estimator} estimator {self._cite('censored')}{competing}, "
                "assuming that censoring was independent of the outcome among them."
            )
            if factors := self.release.weighted_factors:
                yield (
                    "A check found that censoring depended on the predicted risks within groups of "
                    f"{quoted(map(self.words.factor, factors))}, so in those subgroup results, but "
                    "not in the overall ones, people were weighted by the inverse of their chance "
                    "of remaining uncensored given the risks."
                )
            elif settings.censoring is None:
                yield "A check found no dependence of censoring on the risks that would alter that."
            return
        model = f"as modelled by {done.formula}"
        if done.switched:
            model = (
                "given the predicted risks, because a check found that censoring depended on them"
            )
        yield (
            f"{lead}, each weighted by the inverse of their chance of remaining uncensored {model} "
            f"(weights {figures(done.lowest_weight, 2)} to {figures(done.highest_weight, 2)}). The "
            f"overall risk was {share(done.weighted_risk)}, against {share(done.plain_risk)} by "
            f"the unweighted {estimator} estimator."
        )

    def _sampling(self) -> Iterator[str]:
        settings, name = self.settings, self.words.name
        if settings.weights:
            yield f"People were weighted by {quoted(name(settings.weights))}."
        if isinstance(settings.prevalence, float):
            own = ", and within each subgroup to its own stated prevalence" * bool(
                self.release.factors
            )
            yield (
                "Cases and controls were rescaled to a prevalence of "
                f"{percent(settings.prevalence)}{own}."
            )
        for model, harm in settings.harm.items():
            if isinstance(harm, str):
                yield (
                    f"For {quoted(name(model))}, the mean of each "
                    "person\N{RIGHT SINGLE QUOTATION MARK}s "
                    f"harm, {quoted(name(harm))}, was subtracted, and its sampling error entered "
                    "the intervals."
                )
            else:
                yield f"For {quoted(name(model))}, a harm of {harm:g} per person was subtracted."
        if self.release.tables["flow"]["step"].iloc[-1].startswith("Missing"):
            yield "People with a missing value were left out of every model."

    def _uncertainty(self) -> Iterator[str]:
        release, settings, level = self.release, self.settings, percent(self.settings.level)
        lead = f"Pointwise {level} confidence intervals for net benefit"
        if release.replicates:
            strata = ", stratified by outcome" * bool(settings.prevalence)
            yield (
                f"{lead} were the percentiles of {release.replicates:,} bootstrap "
                f"replicates{strata} (seed {release.bootstrap_seed}), widened where few people "
                "decided the result."
            )
        else:
            yield (
                f"{lead} came from infinitesimal-jackknife standard errors, with a small-sample "
                "correction that adds a notional best and worst outcome."
            )
        if release.band_seed is not None:
            yield (
                f"Simultaneous {level} bands, which hold at all thresholds at once, came from "
                "simulating the estimates as correlated normal variables (seed "
                f"{release.band_seed})."
            )
        if release.report.compare:
            yield "Differences were paired, and the test trade-off was the reciprocal of a gain."
        if settings.imputation:
            yield "Imputed copies were pooled by Rubin\N{RIGHT SINGLE QUOTATION MARK}s rules."
        fixed = ["predicted risks", *["weights"] * bool(settings.weights)]
        fixed += ["prevalence"] * bool(settings.prevalence)
        units = (
            f"clusters of {quoted(self.words.name(settings.cluster))}"
            if settings.cluster
            else "people"
        )
        yield f"Intervals took {units} as independent, and the {joined(fixed)} as fixed."

    def _performance(self) -> Iterator[str]:
        fitted = weighted = c_index = ""
        if self.settings.horizons:
            guide = self._cite("competing" if self.settings.competing else "survival")
            fitted, c_index = f" fitted to pseudo-values {guide}", " and C-index"
            weighted = (
                ", both weighted by the inverse probability of remaining uncensored, and by the "
                "C-index"
            )
        yield (
            "Calibration was assessed by observed against expected risk, overall and by risk "
            f"group, and by the calibration intercept, slope and a smooth curve{fitted}."
        )
        yield (
            "Accuracy was assessed by the area under the receiver operating characteristic curve "
            f"(AUC) and the Brier score{weighted}."
        )
        if self.release.within_folds:
            yield f"The AUC{c_index} compared cross-fitted risks only within a fold."

    def _others(self) -> Iterator[str]:
        release = self.release
        if "calibration" in release.tables:
            yield from self._performance()
        if "reclassification" in release.tables:
            yield (
                "Reclassification used risk categories cut at "
                f"{joined(map(percent, release.report.cuts))}."
            )
        if reduction := release.report.risk_reduction:
            yield (
                f"Impact assumed that treatment prevents {percent(reduction)} of events in those "
                "treated."
            )
        if release.factors:
            yield (
                "Net benefit was also estimated within groups of "
                f"{quoted(map(self.words.factor, release.factors))}, "
                "with no adjustment for multiple comparisons. Groups with fewer than "
                f"{FEWEST_TO_DESCRIBE} events or non-events were not reported."
            )
        if release.unit:
            yield (
                f"To protect participants, counts were rounded to multiples of {release.unit} "
                "before estimates were derived from them, and intervals were widened to cover the "
                "rounding."
            )
        yield f"Analyses used dca_surv {version('dca_surv')}."
