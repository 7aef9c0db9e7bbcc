"""Reduced people to panels: one for each horizon and group."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from dca_surv.errors import InputError
from dca_surv.estimate.people import People
from dca_surv.estimate.sample import Sample
from dca_surv.inputs.groups import group_label, in_order
from dca_surv.inputs.names import quoted_few
from dca_surv.inputs.options import Settings
from dca_surv.inputs.reduce import Reduced
from dca_surv.inputs.rows import refuse_one_kind
from dca_surv.results.panel import Panel
from dca_surv.threads import in_threads


def build_panels(cohort: Reduced, settings: Settings) -> tuple[Panel, ...]:
    groups = _groups(cohort)
    settings.refuse_oversized_result(len(groups))
    prevalences = _prevalences(settings, groups)
    thresholds, models = np.array(settings.thresholds), len(settings.risks)
    harms = [settings.harm.get(model, 0.0) for model in settings.risks]
    fixed_harms = [0.0 if isinstance(harm, str) else harm for harm in harms]

    def panel(task: tuple[int, float, Hashable]) -> Panel:
        index, horizon, group = task
        people = groups[group]
        people = replace(people, bins=people.bins[index * models : (index + 1) * models])
        labels: dict[str, Hashable] = {"horizon": horizon} if settings.horizons else {}
        if settings.by:
            labels["group"] = group
        return Panel(
            labels, Sample.of(people, horizon, thresholds, prevalences[group], fixed_harms)
        )

    horizons = enumerate(settings.horizons or (0.0,))
    tasks = [(index, horizon, group) for index, horizon in horizons for group in groups]
    return tuple(in_threads(panel, tasks, len(cohort.people) // len(groups)))


def _groups(cohort: Reduced) -> dict[Hashable, People]:
    people = cohort.people
    if people.group is None:
        return {None: people}
    parts = replace(people, group=None).split(people.group, len(cohort.groups))
    # A group is empty if all its people had a missing value.
    order = [index for index in in_order(cohort.groups, cohort.orders) if len(parts[index])]
    groups = {group_label(cohort.groups[index]): parts[index] for index in order}
    if len(groups) < len(order):
        raise InputError("Two groups have the same label. Remove the commas from the `by` columns.")
    return groups


def _prevalences(
    settings: Settings, groups: Mapping[Hashable, People]
) -> Mapping[Hashable, float | None]:
    given = settings.prevalence
    if isinstance(given, Mapping):

        def spelt(key: Hashable) -> str:
            return str(group_label((key,))).replace(", ", ",")

        shares = {spelt(key): share for key, share in given.items()}
        if lacking := [group for group in groups if spelt(group) not in shares]:
            raise InputError(
                f"`prevalence` needs a value for each group. Add {quoted_few(lacking)}."
            )
        return {group: shares[spelt(group)] for group in groups}
    if given is not None:
        refuse_one_kind(groups[None].status, groups[None].weight, settings)
    return dict.fromkeys(groups, given)
