"""Every feature through the library, a file path and the command line, small and large.

    python benchmarks/features.py

The cohorts are simulated with another seed, more censoring and competing deaths than the one in
peers.py. Paths are Parquet files, and the command line is timed as a whole process.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measure import MODELS, TEN_YEARS, cohort, command_line, header, row, seconds, shown

import dca_surv as dca

SIZES = (2_000, 500_000)
OUTCOME = TEN_YEARS | {"competing": 2}
FINE_GRID = np.arange(1, 1001) / 2000


def people(size, **options):
    data = cohort(size, seed=7, **{"deaths": 0.1, "censored": 0.5} | options)
    rng = np.random.default_rng(7)
    centres = np.array([f"centre {number}" for number in range(50)], object)
    extra = {"weight": rng.lognormal(0, 0.5, size), "centre": centres[rng.integers(50, size=size)]}
    return data[["time", "event", *MODELS]].assign(**extra)


def curve(data, **options):
    result = dca.decision_curve(data, MODELS, "event", **OUTCOME | options)
    result.to_frame()
    return result


def report(data):
    with tempfile.TemporaryDirectory() as folder:
        calibration = dca.calibration(data, MODELS, "event", **OUTCOME)
        dca.report(curve(data), folder, at=0.1, calibration=calibration)


def features(size):
    """Name, data, the library call, and the flags that do the same, if any do."""
    data = people(size)
    yield "Competing events", data, curve, ""
    yield "Weights", data, lambda d: curve(d, weights="weight"), "--weights weight"
    yield "50 subgroups, as text", data, lambda d: curve(d, by="centre"), "--by centre"
    fine = "--thresholds 0.0005:0.5:0.0005"
    yield "1,000 thresholds", data, lambda d: curve(d, thresholds=FINE_GRID), fine
    yield "float32", data.astype(dict.fromkeys(["time", *MODELS], "float32")), curve, ""
    yield "Polars", pl.from_pandas(data), curve, None
    yield "Sorted by risk", data.sort_values("polygenic"), curve, ""
    yield "Heavily tied risks", data.round(dict.fromkeys(MODELS, 1)), curve, ""
    yield "40% event rate", people(size, risk=0.5), curve, ""
    yield "40% event rate, times distinct", people(size, risk=0.5, whole_days=False), curve, ""
    compare = "--compare polygenic clinical"
    yield "Comparison", data, lambda d: curve(d).compare(*MODELS).to_frame(), compare
    yield "Consequences", data, lambda d: curve(d).consequences(), "--table consequences"
    yield "EVPI", data, lambda d: curve(d).evpi(), "--table evpi"
    yield "Bands", data, lambda d: curve(d).bands().to_frame(), "--bands"
    yield (
        "Bands, 50 subgroups",
        data,
        lambda d: curve(d, by="centre").bands(),
        "--by centre --bands",
    )
    yield (
        "Bands, 1,000 thresholds",
        data,
        lambda d: curve(d, thresholds=FINE_GRID).bands(),
        f"{fine} --bands",
    )
    yield "1,000 replicates", data, lambda d: curve(d).bootstrap().to_frame(), "--bootstrap 1000"
    weighted = "--weights weight --bootstrap 1000"
    yield (
        "1,000 replicates, weights",
        data,
        lambda d: curve(d, weights="weight").bootstrap(),
        weighted,
    )
    yield "Calibration", data, lambda d: dca.calibration(d, MODELS, "event", **OUTCOME), None
    yield "Report, with calibration", data, report, None


def times(data, call, flags, path):
    def timed(work):
        once = seconds(work)
        return shown(seconds(work, 7 if once < 0.3 else 1))

    library = timed(lambda: call(data))
    if isinstance(data, pl.DataFrame):
        return library, "", ""
    data.to_parquet(path)
    common = (
        "--event event --time time --horizon 3650 --competing 2 --risk clinical --risk polygenic"
    )
    from_path = timed(lambda: call(path))
    if flags is None:
        return library, from_path, ""
    return (
        library,
        from_path,
        timed(lambda: command_line("curve", path, *f"{common} {flags}".split())),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", dca.DataWarning)
    header("Feature", *(f"{way}, {n:,}" for n in SIZES for way in ("Library", "Path", "Command")))
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "cohort.parquet"
        for at_each_size in zip(*map(features, SIZES), strict=True):
            cells = [cell for _, *feature in at_each_size for cell in times(*feature, file)]
            row(at_each_size[0][0], *cells)
