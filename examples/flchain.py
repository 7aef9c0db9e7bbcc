"""Do serum free light chains help to predict circulatory death within ten years?

The data are scikit-survival's flchain cohort of 7,874 people (Dispenzieri et al., Mayo Clinic
Proceedings 87:512-523, 2012). Models are fitted to one half and judged on the other, with other
deaths as competing events. The data need the `models` extra.
Writes flchain.png to the current folder.
"""

import numpy as np
from sksurv.datasets import load_flchain

import dca_surv as dca

predictors, outcome = load_flchain()
data = predictors.assign(
    years=outcome["futime"] / 365.25,
    death=np.select([predictors["chapter"] == "Circulatory", outcome["death"]], [1, 2], 0),
    light_chains=predictors["kappa"] + predictors["lambda"],
    held_out=np.random.default_rng(0).permutation(len(predictors)) % 2 == 1,
)
ten_years = {"event": "death", "time": "years", "horizon": 10, "competing": 2}

# With the two halves as its two folds, cross-fitting gives each half risks from the other's models.
models = {"Age and sex": "age + sex", "With light chains": "age + sex + log(light_chains)"}
data = data.join(dca.cross_fit(data, models, groups="held_out", folds=2, **ten_years))

thresholds = np.arange(0.01, 0.41, 0.01)
curve = dca.decision_curve(data[data["held_out"]], list(models), thresholds=thresholds, **ten_years)
print(curve, curve.compare("With light chains", "Age and sex"), sep="\n\n")
curve.plot().figure.savefig("flchain.png", dpi=150)
