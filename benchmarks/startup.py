"""What a fresh process pays: the imports, the first call with its compilation, and the demo.

python benchmarks/startup.py
"""

import os
import statistics
import tempfile

from measure import command_line, header, python, row, seconds, shown

FIRST_CALL = """
import time
import dca_surv as dca
data = dca.simulate_cohort(deaths=0)
start = time.perf_counter()
dca.decision_curve(data, ["clinical", "polygenic"], "event", time="time", horizon=10).to_frame()
print(time.perf_counter() - start)
"""


def first_calls():
    """With nothing compiled, and then with the compiled code on disk."""
    with tempfile.TemporaryDirectory() as cache:
        return [float(python(FIRST_CALL, NUMBA_CACHE_DIR=cache)) for _ in range(2)]


if __name__ == "__main__":
    header("Fresh process", "Time", "Against `import pandas`", "Target")
    pandas = seconds(lambda: python("import pandas"), 9)
    for name, work, target in [
        ("`import dca_surv`", lambda: python("import dca_surv"), "1.5x"),
        ("`dca-surv --help`", lambda: command_line("--help"), "1.5x"),
        (
            "`from dca_surv import decision_curve`",
            lambda: python("from dca_surv import decision_curve"),
            "",
        ),
    ]:
        duration = seconds(work, 9)
        row(name, shown(duration), f"{duration / pandas:.2f}x", target)
    cold, cached = map(statistics.median, zip(*(first_calls() for _ in range(3)), strict=True))
    row("First call ever, compiling", shown(cold), "", "6 s")
    row("First call of a later process", shown(cached), "", "")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = os.environ["MPLCONFIGDIR"] = folder
        demo = seconds(lambda: command_line("demo", "--out", folder))
        row("`dca-surv demo`, compiling", shown(demo), "", "60 s")
        study = seconds(lambda: command_line("run", f"{folder}/study.toml"), 3)
        row("`dca-surv run` on the demo's study", shown(study), "", "")
