"""A reader who tries to derive a small count from the written tables, without the rule's code.

The reader knows how the models rank people, and takes every shown row to reveal the exact counts
behind it. A fact is (people by risk, groups, outcomes). Two facts that differ in one of those, with
one inside the other, give a third by subtraction.
"""

from collections import defaultdict
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import dca_surv as dca

pytestmark = pytest.mark.usefixtures("no_figures")
THRESHOLDS = np.arange(2, 62, 4) / 100
KINDS = ("binary", "censored", "two horizons", "recalibrated", "case-control", "weighted")


def random_study(kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    n = int(rng.choice([1500, 4000, 9000]))
    timed = kind in ("censored", "two horizons", "weighted")
    data = dca.simulate_cohort(n, risk=rng.uniform(0.1, 0.3), censored=0.3 * timed, seed=seed)
    if kind == "recalibrated":  # the same ranking, so that the two models' cuts interleave
        data["polygenic"] = data["clinical"] ** rng.uniform(0.9, 0.99)
    tiny = 12 / n * (seed % 2)  # a group that is too small, and must not be found by subtraction
    data["site"] = rng.choice(list("abcd"), n, p=[0.2 - tiny, 0.5, tiny, 0.3])
    data["w"] = rng.choice([1, 4], n)
    options = {"risks": ["clinical", "polygenic"], "event": "event"}
    if timed:
        options |= {"time": "time", "horizon": 10, "competing": 2}
    else:
        data["event"] = (data["event"] == 1) & (data["time"] <= 10)
    if kind == "two horizons":
        early = {m: 1 - (1 - data[m]) ** 0.8 for m in options["risks"]}
        data = data.assign(**{f"{m}8": risk for m, risk in early.items()})
        options |= {"horizon": [8, 10], "risks": {m: {8: f"{m}8", 10: m} for m in early}}
    options |= {"weighted": {"weights": "w"}, "case-control": {"prevalence": 0.1}}.get(kind, {})
    return data, options


def write_report(data, options, min_count, folder):
    by = {"prevalence": dict.fromkeys("abcd", 0.1)} if "prevalence" in options else {}
    dca.report(
        dca.decision_curve(data, thresholds=THRESHOLDS, **options),
        folder,
        at=[0.1, 0.14],
        subgroups=dca.decision_curve(data, thresholds=THRESHOLDS, by="site", **options | by),
        calibration=dca.calibration(data, risk_groups=5, **options),
        min_count=min_count,
    )
    return {path.stem: pd.read_csv(path) for path in (folder / "tables").iterdir()}


class Reader:
    def __init__(self, data, options, tables):
        self.data, self.tables = data, tables
        self.horizons = np.atleast_1d(options.get("horizon", [])).tolist()
        # An outcome is the kind of exit, and how many horizons had passed by then.
        passed = np.searchsorted(self.horizons, data["time"]) * bool(self.horizons)
        self.outcome = 3 * passed + data["event"].astype(int).to_numpy()
        self.outcomes = frozenset(range(3 * len(self.horizons) + 3))
        self.sites = frozenset(data["site"])
        self.facts = set()
        self.weight = data["w"] if "weights" in options else data["w"] * 0 + 1
        if "prevalence" in options:
            cases = data["event"].sum()
            self.weight = data["event"].map({True: 0.1 / cases, False: 0.9 / (len(data) - cases)})

    def region(self, mask):
        return int.from_bytes(np.packbits(np.asarray(mask)).tobytes())

    def by_then(self, row, status):
        last = self.horizons.index(row.horizon) if self.horizons else 0
        return frozenset(3 * passed + status for passed in range(last + 1))

    def risk(self, row, model):
        return self.data[model + "8" * (getattr(row, "horizon", 10) == 8)].to_numpy()

    def learn(self, row, mask, statuses=(1,)):
        sites = frozenset([row.group]) if hasattr(row, "group") else self.sites
        for outcomes in [self.outcomes, *(self.by_then(row, status) for status in statuses)]:
            self.facts.add((self.region(mask), sites, outcomes))

    def rows(self, *names):
        for name in set(names) & set(self.tables):
            for row in self.tables[name].itertuples():
                if getattr(row, "status", "") != "withheld":
                    yield row

    def read(self):
        for row in self.rows("counts", "subgroup_counts"):
            shown = self.horizons and not np.isnan(row.censored)
            self.learn(row, np.ones(len(self.data), bool), (0, 1, 2) if shown else (1,))
        for row in self.rows("curve", "subgroup_curve", "consequences"):
            if not row.model.startswith("treat_"):
                self.learn(row, self.risk(row, row.model) >= row.threshold)
        for row in self.rows("differences", "subgroup_differences"):
            first, second = (self.risk(row, m) >= row.threshold for m in (row.first, row.second))
            for mask in (first, second, first & second, first | second):
                self.learn(row, mask)
        for row in self.rows("risk_groups"):
            # Groups are fifths of the population, by weight.
            risk = self.risk(row, row.model)
            tied = self.weight.groupby(risk).sum()
            below = ((tied.cumsum() - tied / 2) / tied.sum()).loc[risk].to_numpy()
            lower, upper = (below >= edge / 5 for edge in (row.risk_group - 1, row.risk_group))
            assert (lower & ~upper).sum() == row.n
            self.learn(row, lower)
            self.learn(row, upper)
        for row in self.rows("risk_distribution"):
            self.learn(row, self.risk(row, row.model) >= row.risk_from, ())

    def subtract(self, axis):
        alike = defaultdict(list)
        for fact in self.facts:
            alike[fact[:axis], fact[axis + 1 :]].append(fact[axis])
        for (before, after), sets in alike.items():
            for big, small in permutations(sets, 2):
                if big & small == small:
                    self.facts.add((*before, big ^ small, *after))

    def derivable(self):
        self.read()
        for axis in (1, 1, 1, 2, 2, 2, 0, 1, 1, 2):
            self.subtract(axis)
        whom = {}
        for _, sites, outcomes in self.facts:
            if (sites, outcomes) not in whom:
                mask = self.data["site"].isin(sites) & np.isin(self.outcome, list(outcomes))
                whom[sites, outcomes] = self.region(mask)
        return [(fact[2], (fact[0] & whom[fact[1:]]).bit_count()) for fact in self.facts]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_no_small_count_can_be_derived(kind, seed, tmp_path):
    data, options = random_study(kind, seed)
    min_count = (21, 11, 5, 21)[seed % 4]
    tables = write_report(data, options, min_count, tmp_path)
    counts = [count for _, count in Reader(data, options, tables).derivable()]
    assert min(count for count in counts if count) >= min_count
    # Withholding everything would pass that too.
    assert (tables["curve"].query("model == 'clinical'")["status"] == "ok").sum() >= 2


@pytest.mark.parametrize("kind", KINDS)
def test_the_reader_finds_small_counts_without_the_rule(kind, tmp_path):
    data, options = random_study(kind, 0)
    tables = write_report(data, options, 1, tmp_path)
    assert any(0 < count < 5 for _, count in Reader(data, options, tables).derivable())


@pytest.mark.parametrize("kind", KINDS)
def test_by_default_nothing_describes_fewer_than_five_people(kind, tmp_path):
    data, options = random_study(kind, 2)
    tables = write_report(data, options, None, tmp_path)
    # Solving a paired standard error for its counts is guarded against only under `min_count`.
    reader = Reader(data, options, {k: v for k, v in tables.items() if "differences" not in k})
    people = [count for outcomes, count in reader.derivable() if outcomes == reader.outcomes]
    assert min(count for count in people if count) >= 5


@pytest.mark.parametrize("kind", ["binary", "censored"])
@pytest.mark.parametrize("seed", range(3))
def test_rates_times_people_give_no_small_number(kind, seed, tmp_path):
    """As an output checker would work, with the tables and without the data."""
    tables = write_report(*random_study(kind, seed), 21, tmp_path)
    n = tables["counts"]["n"].item()
    columns = ["flagged", "events_flagged", "events_missed", "flagged_without_event"]
    shown = tables["consequences"].dropna(subset=columns)
    for model in ("clinical", "polygenic"):
        rows = shown[shown["model"].isin([model, "treat_all", "treat_none"])]
        people = n * rows[columns].to_numpy() / 1000
        steps = np.abs(people[:, None] - people).round()
        assert steps[steps > 0].min() >= 21
