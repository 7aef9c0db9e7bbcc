"""The report as one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from itertools import count
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from dca_surv.disclosure.release import Release
from dca_surv.disclosure.rule import WITHHELD
from dca_surv.present.numbers import figures as significant
from dca_surv.present.numbers import percent
from dca_surv.present.plots.style import strategy_name
from dca_surv.reporting import sentences, wording
from dca_surv.reporting.charts import MOST_PANELS, difference_name
from dca_surv.reporting.methods import rule_sentence
from dca_surv.reporting.page_tables import PageTables
from dca_surv.reporting.provenance import as_json
from dca_surv.spec.settings import REFERENCES


def page(
    release: Release,
    words: wording.Wording,
    figures: Mapping[str, bytes],
    record: Mapping[str, Any],
    title: str,
    methods: str,
) -> str:
    tables, script = release.tables, _asset("threshold.js")
    environment = Environment(
        loader=PackageLoader("dca_surv.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "figures": significant,
        "json": as_json,
        "base64": _base64,
    }

    def named(table: str) -> pd.DataFrame:
        return tables[table][tables[table]["threshold"].isin(release.at)]

    return environment.get_template("report.html").render(
        title=title,
        methods=methods,
        record=record,
        inputs=[(each["name"], each["sha256"]) for each in record["inputs"]],
        release=release,
        settings=release.settings,
        horizons=release.settings.horizons or [None],
        words=words,
        wording=wording,
        strategy=strategy_name,
        exhibits=PageTables(release, words),
        named=named,
        stops=_stops(release),
        cohort_sentence=partial(sentences.cohort_sentence, release, words),
        threshold_sentences=partial(sentences.threshold_sentences, release, words),
        range_sentence=partial(sentences.range_sentence, release),
        rule_sentence=rule_sentence(release),
        withheld={
            name for name, t in tables.items() if WITHHELD in t.get("status", pd.Series()).array
        },
        figures=figures,
        difference_name=difference_name,
        most_panels=MOST_PANELS,
        next_table=count(1).__next__,
        next_figure=count(1).__next__,
        style=_asset("report.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _stops(release: Release) -> dict[float, dict[str, pd.DataFrame]]:
    """The rows at each threshold of the control: those that show a model, and the named ones."""
    curve = release.tables["curve"]
    shown = curve[~curve["model"].isin(REFERENCES) & (curve["status"] != WITHHELD)]
    stops: dict[float, dict[str, pd.DataFrame]] = {
        threshold: {} for threshold in sorted({*shown["threshold"], *release.at})
    }
    for name in {"curve", "differences", "consequences"} & set(release.tables):
        for threshold, rows in release.tables[name].groupby("threshold"):
            if threshold in stops:
                stops[threshold][name] = rows.drop(columns="threshold")
    return stops


def _asset(name: str) -> str:
    return (files("dca_surv.reporting") / "templates" / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
