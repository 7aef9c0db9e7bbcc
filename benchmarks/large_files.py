"""Time and peak memory of a curve and a comparison from 5 and 50 million rows of Parquet.

    python benchmarks/large_files.py

Each run is a fresh process. The simulated files take up to 1.5 GB of temporary space.
"""

import statistics
import tempfile
from pathlib import Path

from measure import MODELS, PRINT_PEAK_MEGABYTES, TEN_YEARS, cohort, header, python, row, shown

ROWS_PER_FILE = 1_000_000
RUN = """
import time
import dca_surv as dca
dca.decision_curve({{"risk": [0.5], "event": [1]}}, "risk", "event")  # imports are not timed
start = time.perf_counter()
curve = dca.decision_curve({folder!r}, {models}, "event", **{options})
curve.to_frame(), curve.compare(*{models}).to_frame()
print(time.perf_counter() - start)
"""


def run(folder):
    code = RUN.format(folder=folder, models=MODELS, options=TEN_YEARS) + PRINT_PEAK_MEGABYTES
    runs = [list(map(float, python(code).split())) for _ in range(3)]
    return [statistics.median(each) for each in zip(*runs, strict=True)]


if __name__ == "__main__":
    header("Times", "Rows", "Time", "Peak memory", "Against linear")
    for name, whole_days in [("In days", True), ("All distinct", False)]:
        with tempfile.TemporaryDirectory() as folder:
            written, first_rate = 0, None
            for files in (5, 50):
                for seed in range(written, files):
                    data = cohort(ROWS_PER_FILE, whole_days, seed=seed)
                    data[["time", "event", *MODELS]].to_parquet(Path(folder) / f"{seed}.parquet")
                written = files
                duration, peak = run(folder)
                first_rate = first_rate or duration / files
                linear = f"{duration / files / first_rate:.2f}x"
                row(name, f"{files} million", shown(duration), f"{peak:,.0f} MB", linear)
