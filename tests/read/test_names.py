"""Which column a name means."""

from itertools import product

import pytest
from reading import risks

from dca_surv import InputError

SPELLINGS = [
    "p53_i0",
    "participant.p53_i0",
    "53-0.0",
    "f.53.0.0",
    "X53.0.0",
    "n_53_0_0",
    "Date of attending assessment centre | Instance 0",
]


def find_column(asked, names):
    """Each column holds its own position, so the value that is read tells which one it was."""
    (value,) = risks({name: [place / 8] for place, name in enumerate(names)}, asked)
    return names[int(8 * value)]


@pytest.mark.parametrize(("asked", "stored"), list(product(SPELLINGS, repeat=2)))
def test_any_spelling_of_a_field_finds_any_other(asked, stored):
    assert find_column(asked, ["p53_i1", "530-0.0", stored, "p5_i3"]) == stored


@pytest.mark.parametrize(
    ("asked", "stored"),
    [
        ("eid", "Participant ID"),
        ("eid", "f.eid"),
        ("p131298", "131298-0.0"),
        ("131298-0.0", "p131298"),
        ("p131298", "Date I21 first reported (acute myocardial infarction)"),
        ("IID", "#IID"),
        ("BL_AGE", " bl age "),
    ],
)
def test_other_spellings(asked, stored):
    assert find_column(asked, ["p131296", stored]) == stored


def test_an_exact_name_wins():
    assert find_column("Age", ["age", "Age"]) == "Age"


def test_an_instance_is_never_assumed():
    with pytest.raises(InputError, match="could mean any of '53-0\\.0', '53-1\\.0'"):
        find_column("p53", ["53-0.0", "53-1.0"])
    with pytest.raises(InputError, match="no column 'p53_i1'"):
        find_column("p53_i1", ["p53", "53-0.0"])


def test_hints():
    with pytest.raises(InputError, match="The columns are 'time', 'event'") as raised:
        find_column("zzz", ["time", "event"])
    assert "Did you mean" not in str(raised.value)
