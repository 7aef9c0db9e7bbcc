"""Build worked_example.csv: 1,000 invented people, 100 of whom have the event."""

from pathlib import Path

import numpy as np
import pandas as pd

# One risk in each band: from 20% up, 10% to 20%, 5% to 10%, and under 5%.
RISKS = [0.25, 0.15, 0.07, 0.03]
# People in each band, first among those with the event and then among those without.
PEOPLE = {
    "clinical": [35, 25, 15, 25, 165, 75, 85, 575],
    "polygenic": [40, 25, 15, 20, 110, 75, 135, 580],
}

if __name__ == "__main__":
    cohort = pd.DataFrame({"event": np.repeat([1, 0], [100, 900])})
    for model, people in PEOPLE.items():
        cohort[model] = np.repeat(RISKS * 2, people)
    cohort.to_csv(Path(__file__).with_name("worked_example.csv"), index=False, lineterminator="\n")
