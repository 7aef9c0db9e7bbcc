"""The demo's simulated inputs, and the study file that reads them."""

from importlib.resources import files
from pathlib import Path

import pandas as pd

from dca_surv.biobank.simulate import simulate_extract
from dca_surv.errors import InputError
from dca_surv.present.writing import replacing, write_table
from dca_surv.simulate import simulate_cohort

_INPUTS = ("extract.csv", "scores.txt", "withdrawn.csv", "risks.csv")


def write_demo(folder: Path, people: int) -> Path:
    """Simulate the inputs in `folder`, and return the path of their study file."""
    study, text = folder / "study.toml", (files(__package__) / "templates/demo.toml").read_bytes()
    if not (study.is_file() and study.read_bytes() == text):
        for path in filter(Path.exists, [study, *(folder / f"simulated_{n}" for n in _INPUTS)]):
            raise InputError(f"{path} is not the demo's, and would be lost. Pass another --out.")
    with replacing(study) as draft:
        draft.write_bytes(text)
    extract = simulate_extract(folder, people)["extract"]
    # The extract's people are the simulator's, in order. Giving their risks saves fitting a model.
    risks = pd.read_csv(extract, usecols=["eid"]).rename(columns={"eid": "IID"})
    risks["polygenic_risk"] = simulate_cohort(people)["polygenic"].round(5)
    write_table(risks, folder / "simulated_risks.csv")
    return study
