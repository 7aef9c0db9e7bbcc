import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

from dca_surv import InputError
from dca_surv.models.design import Design
from dca_surv.models.formula import formula_columns, parse_formula, quoted


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("age + sex", ["age", "sex"]),
        ("(a + b) * c:d", ["a", "b", "c", "d"]),
        ("spline(log(ldl), 4) + poly(age, degree=3) + C(centre)", ["ldl", "age", "centre"]),
        ("participant.p21022 + `53-0.0` + âge", ["participant.p21022", "53-0.0", "âge"]),
        ("log + log(log)", ["log"]),
        (quoted("a`b + (c)"), ["a`b + (c)"]),
    ],
)
def test_columns_of_a_formula(formula, columns):
    assert formula_columns(formula) == columns


@pytest.mark.parametrize(
    "formula",
    [
        "",
        "age +",
        "age sex",
        "age - sex",
        "age ** 2",
        "event ~ age",
        "np.log(age)",
        "I(age + 1)",
        "{age + 1}",
        "print('hello')",
        "age.mean()",
        "age[0]",
        "`log`(age)",
        "`age",
        "(age",
        "log(age, 2)",
        "log(age + sex)",
        "log(C(sex))",
        "spline(age, 11)",
        "spline(age, 2.5)",
        "spline(age, knots=3)",
        "(" * 50 + "age" + ")" * 50,
        "log(" * 2000 + "age" + ")" * 2000,
        "*".join(f"x{i}" for i in range(40)),
        ["age"],
    ],
    ids=lambda formula: str(formula)[:20],
)
def test_anything_but_columns_and_listed_transforms_is_refused(formula):
    with pytest.raises(InputError, match="formula"):
        formula_columns(formula)


def test_checking_a_formula_loads_no_fitting_library():
    code = (
        "import sys; from dca_surv.models.formula import formula_columns as f; f('a + log(b)');"
        "sys.exit(bool({'lifelines', 'sklearn', 'pandas', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"x": RNG.uniform(0.05, 0.95, 300), "z": RNG.normal(size=300), "k": RNG.integers(3, size=300)}
).assign(g=lambda frame: frame.k.map({0: "a", 1: "b", 2: "c"}))
X, Z, B, C = FRAME.x, FRAME.z, FRAME.k == 1, FRAME.k == 2
TRAINING, HELD_OUT = np.arange(200), np.arange(200, 300)


def natural_splines():
    knots = np.quantile(X[TRAINING], [0.05, 0.35, 0.65, 0.95])
    inside = np.clip(X, knots[0], knots[-1])
    splines = [CubicSpline(knots, heights, bc_type="natural") for heights in np.eye(4)[1:]]
    return [spline(inside) + spline(inside, 1) * (X - inside) for spline in splines]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("log(x) + sqrt(x) + log1p(x)", [np.log(X), X**0.5, np.log(1 + X)]),
        ("logit(x) + cloglog(x)", [np.log(X / (1 - X)), np.log(-np.log(1 - X))]),
        ("poly(x, 3)", [X, X**2, X**3]),
        ("spline(x)", natural_splines()),
        ("k", [FRAME.k]),
        ("C(k)", [B, C]),
        ("g + C(k) + k", [B, C]),
        ("g * z", [B, C, Z, B * Z, C * Z]),
        ("g:z", [Z, B * Z, C * Z]),
        ("x * z + z:x", [X, Z, X * Z]),
        ("scale(x):z", [(X - X[TRAINING].mean()) * Z]),
    ],
)
@pytest.mark.parametrize("uncorrelated", [False, True])
def test_a_design_spans_exactly_the_stated_columns(formula, expected, uncorrelated):
    design = np.vstack(
        Design(parse_formula(formula), FRAME, uncorrelated).matrices(TRAINING, HELD_OUT)[:2]
    )
    expected = np.column_stack(expected).astype(float)
    assert design.shape == expected.shape
    design = np.column_stack([np.ones(300), design])
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, expected)[0], expected, atol=1e-8)
