"""Binned people to panels: one for each horizon and group."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from dca_surv.curve.digest import Digest
from dca_surv.curve.panel import Panel
from dca_surv.estimate.binned import Binned
from dca_surv.estimate.sample import Sample
from dca_surv.people.groups import Groups
from dca_surv.spec.settings import Settings
from dca_surv.threads import in_threads


def build_panels(digest: Digest, settings: Settings) -> tuple[Panel, ...]:
    groups = _groups(digest)
    settings.refuse_oversized_result(len(groups))
    prevalences = settings.prevalences(groups)
    thresholds, models = np.array(settings.thresholds), len(settings.risks)
    harms = [settings.harm.get(model, 0.0) for model in settings.risks]
    fixed_harms = [0.0 if isinstance(harm, str) else harm for harm in harms]

    def panel(task: tuple[int, float, Hashable]) -> Panel:
        index, horizon, group = task
        binned = groups[group]
        binned = replace(binned, bins=binned.bins[index * models : (index + 1) * models])
        labels: dict[str, Hashable] = {"horizon": horizon} if settings.horizons else {}
        if settings.by:
            labels["group"] = group
        return Panel(
            labels, Sample.of(binned, horizon, thresholds, prevalences[group], fixed_harms)
        )

    horizons = enumerate(settings.horizons or (0.0,))
    tasks = [(index, horizon, group) for index, horizon in horizons for group in groups]
    return tuple(in_threads(panel, tasks, len(digest.binned) // len(groups)))


def _groups(digest: Digest) -> dict[Hashable, Binned]:
    binned = digest.binned
    if binned.group is None:
        return {None: binned}
    labels = Groups(binned.group, digest.groups).labels(binned.count)
    parts = replace(binned, group=None).split(labels.codes, len(labels.levels))
    return dict(zip(labels.levels, parts, strict=True))
