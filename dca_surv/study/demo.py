"""The demo's simulated inputs, and the study file that reads them."""

from importlib.resources import files
from io import BytesIO
from pathlib import Path

import pandas as pd

from dca_surv.biobank.simulate_cohort import simulate_cohort
from dca_surv.biobank.simulate_extract import extract_files
from dca_surv.write.files import write_files
from dca_surv.write.formats import table_bytes


def write_demo(folder: Path, people: int) -> Path:
    """Simulate the inputs in `folder`, and return the path of their study file."""
    study, table = folder / "study.toml", folder / "simulated_risks.csv"
    inputs, arguments = extract_files(folder, people, seed=0)
    # The extract's people are the simulator's, in order. Giving their risks saves fitting a model.
    ids = pd.read_csv(BytesIO(inputs[arguments["extract"]]), usecols=["eid"])["eid"]
    risks = pd.DataFrame(
        {"IID": ids, "polygenic_risk": simulate_cohort(people)["polygenic"].round(5)}
    )
    text = (files(__package__) / "templates/demo.toml").read_bytes()
    write_files({}, {study: text, table: table_bytes(risks, table), **inputs})
    return study
