"""The package works from threads, after a fork and where nothing can be written."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from calls import curve_of
from oracle import random_cohort
from pandas.testing import assert_frame_equal

import dca_surv as dca

CURVE = """
import dca_surv as dca
data = dca.simulate_cohort(60_000)
def curve(_=None):
    options = dict(time="time", horizon=10, competing=2)
    return dca.decision_curve(data, ["clinical", "polygenic"], "event", **options).to_frame()
"""


def python(code, cwd=None, **changes):
    environment = {name: value for name, value in (os.environ | changes).items() if value}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def test_calls_from_many_threads_agree(monkeypatch):
    monkeypatch.setenv("DCA_SURV_THREADS", "3")
    data = random_cohort(0, n=160_000)

    def frame(_):
        return curve_of(data, by="site").scan("treat_all")

    with ThreadPoolExecutor(6) as pool:
        frames = list(pool.map(frame, range(12)))
    monkeypatch.setenv("DCA_SURV_THREADS", "1")
    for found in frames:
        assert_frame_equal(found, frame(0), check_exact=True)


@pytest.mark.parametrize("failing", [0, 7, 19])
def test_an_error_in_any_thread_reaches_the_caller(failing, monkeypatch):
    monkeypatch.setenv("DCA_SURV_THREADS", "2")
    data = random_cohort(0, n=60_000)
    risks = {f"m{k}": data["a"] + (k == failing) for k in range(20)}
    with pytest.raises(dca.InputError, match=f"'m{failing}'.*outside 0 to 1"):
        curve_of(data.assign(**risks), risks=list(risks))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork on this system")
def test_after_a_fork():
    forked = """
import multiprocessing
before = curve()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(all(before.equals(frame) for frame in pool.map(curve, range(4))))
"""
    assert python(CURVE + forked, DCA_SURV_THREADS="2") == "True"


def test_with_no_writable_install_folder_or_home(tmp_path):
    # Permissions do not bind root, but nobody can make a folder where a file stands.
    copy = tmp_path / "dca_surv"
    shutil.copytree(Path(dca.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for module in copy.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    home = tmp_path / "home"
    home.touch()
    check = "import os; print(len(curve()), os.path.relpath(dca.__path__[0]))"
    unset = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], "")
    assert python(CURVE + check, cwd=tmp_path, HOME=str(home), **unset) == f"396 {copy.name}"
    assert not list(tmp_path.rglob("*.nbi"))


def test_importing_and_help_load_nothing_heavy():
    code = "import sys, dca_surv.cli.main; print({'pandas', 'numba', 'numpy'} & set(sys.modules))"
    assert python(code) == "set()"
