import os
import re
import shutil

import pandas as pd
import pytest

import dca_surv as dca

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
MODELS = {"clinical": "clinical", "A_very_long_name_without_any_spaces_" * 2: "polygenic"}


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("No Chromium on PATH.")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=quiet)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def report(people, tmp_path_factory):
    options = {"event": "event", "time": "time", "horizon": 10, "competing": 2}
    return dca.report(
        dca.decision_curve(people, MODELS, **options),
        tmp_path_factory.mktemp("report"),
        at=0.1,
        calibration=dca.calibration(people, MODELS, **options),
        min_count=11,
    )


def cells(page, selector):
    rows = page.locator(selector).locator("tbody tr")
    return rows.evaluate_all(
        "rows => rows.map(r => [...r.querySelectorAll('td')].map(c => c.textContent))"
    )


def assert_matches(shown, rows, columns):
    assert len(shown) == len(rows)
    for texts, (_, row) in zip(shown, rows.iterrows(), strict=True):
        plain = " ".join(texts).replace("\N{MINUS SIGN}", "-").replace(",", "")
        numbers = [float(each) for each in re.findall(r"-?\d+\.?\d*", plain)]
        if row["status"] == "withheld":
            assert (numbers, "withheld" in plain) == ([], True)
        elif row["status"] != "not_estimable":
            assert numbers[: len(columns)] == pytest.approx(list(row[columns]), abs=0.0501)


def test_the_control_shows_the_tables_numbers_and_nothing_is_fetched(browser, report):
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))  # a blocked load is logged
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(report.as_uri())
    slider, label = page.get_by_role("slider"), page.locator("#threshold-label")
    assert label.inner_text() == "10%"

    tables = {path.stem: pd.read_csv(path) for path in report.parent.glob("tables/*.csv")}
    benefit, difference = (
        ["net_benefit", "ci_low", "ci_high"],
        ["difference", "ci_low", "ci_high"],
    )
    tables["curve"][benefit] *= 1000
    tables["differences"][difference] *= 1000
    events = ["flagged", "events_flagged", "events_missed", "flagged_without_event"]
    checks = [("curve", benefit), ("differences", difference), ("consequences", events)]
    seen = set()
    slider.press("Home")
    for _ in range(int(slider.get_attribute("max")) + 1):
        threshold = float(label.inner_text().removesuffix("%")) / 100
        seen.add(threshold)
        for place, (name, columns) in enumerate(checks):
            rows = tables[name][tables[name]["threshold"] == threshold]
            rows = rows[rows["model"] != "treat_none"] if "model" in rows else rows
            shown = cells(page, f"#at-threshold table >> nth={place}")
            assert_matches(shown[: len(rows)], rows, columns)
        slider.press("ArrowRight")
    models = tables["curve"].query("model in @MODELS and status != 'withheld'")
    assert seen == set(models["threshold"])
    assert len(seen) > 10
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert errors == []


@pytest.mark.parametrize(("script", "media"), [(False, "screen"), (True, "print")])
def test_the_page_is_complete_without_the_control(browser, report, script, media):
    page = browser.new_context(java_script_enabled=script).new_page()
    page.emulate_media(media=media)
    page.goto(report.as_uri())
    assert not page.locator("#threshold").is_visible()
    for name in ("curve", "differences", "consequences", "calibration"):
        assert page.locator(f"#table-{name}").is_visible()
    curve = pd.read_csv(report.parent / "tables/curve.csv").query("threshold == 0.1")
    assert f"{1000 * curve['net_benefit'].iloc[0]:.1f}" in page.inner_text("#table-curve")
    assert page.locator("figure:visible").count() == 5


def test_a_phone_shows_the_answer_without_scrolling_sideways(browser, report):
    page = browser.new_page(viewport={"width": 375, "height": 700})
    page.goto(report.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    box = page.locator("#table-curve td").first.bounding_box()
    assert box["x"] + box["width"] <= 375
