import pytest

import dca_surv as dca


@pytest.fixture(scope="session")
def people():
    return dca.simulate_cohort(6000, risk=0.15, seed=1)


@pytest.fixture
def study(tmp_path, people):
    """Writes a study of a ready cohort. Keywords are TOML text, and None removes a key."""

    def write(more="", frame=people, **changes):
        frame.to_csv(tmp_path / "cohort.csv", index=False)
        keys = {
            "data": '"cohort.csv"',
            "risks": '["clinical", "polygenic"]',
            "event": '"event"',
            "time": '"time"',
            "horizon": "10",
            "competing": "2",
            "thresholds": '"0.05:0.4:0.05"',
            "at": "0.1",
            "figures": "[]",  # drawing takes most of a small report's time
        }
        lines = [f"{key} = {text}" for key, text in (keys | changes).items() if text is not None]
        path = tmp_path / "study.toml"
        path.write_text("\n".join([*lines, more]), encoding="utf-8")
        return path

    return write
