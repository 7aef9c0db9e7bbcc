"""A report holds its own warnings, and what it cannot hold is refused at once."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pandas as pd
import pytest

import dca_surv as dca


@pytest.mark.filterwarnings("ignore::dca_surv.DataWarning")
def test_studies_in_threads_keep_their_warnings_apart(study, people):
    names = ["upturned_one", "upturned_two", "clinical"]
    data = people.assign(**dict.fromkeys(names[:2], 1 - people["clinical"]))
    paths = [
        (path := study(frame=data, risks=repr(name), replicates="200")).rename(path.with_stem(name))
        for name in names
    ]
    together = Barrier(3)

    def page(path):
        together.wait(60)
        return dca.run_study(path).read_text("utf-8")

    with ThreadPoolExecutor(3) as pool:
        pages = list(pool.map(page, paths))
    assert [[name in text for name in names[:2]] for text in pages] == [
        [True, False],
        [False, True],
        [False, False],
    ]
    assert [text.count("survival rather than risk") for text in pages] == [1, 1, 0]


def horizons(count):
    return {8 + step / 16: f"r{step}" for step in range(count)}


@pytest.mark.parametrize("count", [13, 30])
def test_too_many_horizons_are_refused_before_the_data_is_read(study, count):
    columns = ", ".join(f"'{time}' = '{name}'" for time, name in horizons(count).items())
    keys = {"risks": f"{{m = {{{columns}}}}}", "horizon": str(list(horizons(count)))}
    with pytest.raises(dca.InputError, match=r"12 horizons|horizons.* 12\b"):
        dca.run_study(study(frame=pd.DataFrame(), **keys))


def test_a_report_takes_twelve_horizons_and_no_more(people, tmp_path):
    def curve(count):
        columns = horizons(count)
        data = people.assign(**dict.fromkeys(columns.values(), people["clinical"]))
        options = {"time": "time", "horizon": list(columns), "competing": 2, "thresholds": 0.1}
        return dca.decision_curve(data, {"m": columns}, "event", **options)

    with pytest.raises(dca.InputError, match=r"12 horizons|horizons.* 12\b"):
        dca.report(curve(13), tmp_path)
    assert not list(tmp_path.iterdir())
    dca.report(curve(12), tmp_path)
    assert len(pd.read_csv(tmp_path / "tables/counts.csv")) == 12
