"""Files read in batches and Dask frames give the results of the frame in memory."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pytest
from calls import curve_of
from distributed import Client, LocalCluster
from oracle import HORIZON, random_cohort
from pandas.testing import assert_frame_equal

import dca_surv as dca

OPTIONS = [
    {},
    {"weights": "weight", "by": "site", "harm": {"a": "cost"}},
    {
        "risks": {"a": {3: "early", HORIZON: "a"}, "b": {3: "a", HORIZON: "b"}},
        "horizon": [3, HORIZON],
    },
    {"time": None, "horizon": None, "prevalence": 0.2},
    {"risks": {"a": "a", "b": "b"} | dict.fromkeys("cdefghijklmnopqrstuvwxyz", "b")},
    {"risks": {"a": "a", "b": "patchy"}, "missing": "drop", "by": "site"},
]


@pytest.fixture(scope="module", params=[True, False], ids=["ties", "distinct"])
def data(request):
    # Sorted by site, so that no batch has every group.
    data = random_cohort(0, n=3000, ties=request.param).sort_values("site", ascending=False)
    patchy = data["b"].mask(np.arange(3000) < 400)
    return data.assign(early=data["a"] / 2, cost=data["b"] / 100, patchy=patchy).reset_index(
        drop=True
    )


def as_folder(data, folder):
    for index, start in enumerate(range(0, len(data), 270)):
        data.iloc[start : start + 270].to_parquet(folder / f"part{index:02}.parquet", index=False)
    return folder


def assert_same_results(found, expected):
    assert (found.n, found.n_dropped) == (expected.n, expected.n_dropped)
    for table in (
        lambda curve: curve.to_frame(),
        lambda curve: curve.counts(),
        lambda curve: curve.consequences(),
        lambda curve: curve.compare("a", "b").bands().to_frame(),
        lambda curve: curve.bootstrap(10).to_frame(),
    ):
        assert_frame_equal(table(found), table(expected), rtol=1e-7, atol=1e-11)


@pytest.mark.parametrize("options", OPTIONS)
def test_a_folder_of_parquet_files(data, options, tmp_path):
    assert_same_results(curve_of(as_folder(data, tmp_path), **options), curve_of(data, **options))


@pytest.mark.parametrize("options", OPTIONS)
def test_a_dask_frame(data, options):
    lazy = dd.from_pandas(data, npartitions=11)
    with_empty = dd.concat([lazy[lazy["a"] > 2], lazy])
    assert_same_results(curve_of(with_empty, **options), curve_of(data, **options))


@pytest.mark.parametrize("ties", [True, False])
def test_a_file_of_more_than_one_batch(ties, tmp_path):
    """A batch is up to 524,288 rows. Only the last one has the group "late"."""
    data = random_cohort(2, n=540_000, ties=ties)
    data.loc[530_000:, "site"] = "late"
    data.to_parquet(path := tmp_path / "cohort.parquet")
    found, expected = (curve_of(each, weights="weight", by="site") for each in (path, data))
    for table in (lambda curve: curve.to_frame(), lambda curve: curve.compare("a", "b").to_frame()):
        assert_frame_equal(table(found), table(expected), rtol=1e-7, atol=1e-11)

    data.loc[[1234, 539_999], "a"] = 7
    data.to_parquet(path)
    with pytest.raises(dca.InputError, match="in 2 of 540,000 rows; the first is row 1,234"):
        curve_of(path)


def test_a_text_file(data, tmp_path):
    data.to_csv(tmp_path / "cohort.csv", index=False)
    assert_same_results(
        curve_of(tmp_path / "cohort.csv", **OPTIONS[1]), curve_of(data, **OPTIONS[1])
    )


def test_a_fault_is_counted_over_all_batches(data, tmp_path):
    faulty = data.assign(a=data["a"].mask(data.index.isin([1234, 2000, 2999]), 7))
    for source in (as_folder(faulty, tmp_path), dd.from_pandas(faulty, npartitions=20)):
        with pytest.raises(dca.InputError, match="in 3 of 3,000 rows; the first is row 1,234"):
            curve_of(source)


def test_too_many_groups_across_batches(data):
    with pytest.raises(dca.InputError, match="Too many groups"):
        curve_of(dd.from_pandas(data.assign(id=range(3000)), npartitions=6), by="id")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_of_two_processes_that_loses_a_worker(tmp_path):
    data = random_cohort(1, n=4000)
    marker = tmp_path / "worker was lost"

    def lose_a_worker_once(partition, partition_info=None):
        if partition_info and partition_info["number"] == 5 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGTERM)
        return partition

    lazy = dd.from_pandas(data, npartitions=12)
    options = {"by": "site", "weights": "weight"}
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, local_directory=tmp_path, **settings) as cluster,
        Client(cluster),
    ):
        whole = curve_of(lazy, **options)
        survived = curve_of(lazy.map_partitions(lose_a_worker_once, meta=lazy), **options)
    assert marker.exists()
    for found in (whole, survived):
        assert_same_results(found, curve_of(data, **options))
