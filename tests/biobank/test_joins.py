"""Score files and withdrawal lists, matched by ID."""

import numpy as np
import pandas as pd
import pytest

from dca_surv import DataWarning, InputError, build_cohort

PEOPLE = ["007,2008-01-01,", "7,2008-01-01,", "1000000,2008-01-01,"]
PLINK = [
    "#FID IID PHENO1 ALLELE_CT NAMED_ALLELE_DOSAGE_SUM cad_AVG cad_SUM ldl_AVG ldl_SUM",
    "0 7 1 200 97 0.01 2 0.02 4",
    "0 007 1 200 97 0.005 1 0.015 3",
    "0 99 1 200 97 0.5 9 0.5 9",
]
PGSC_CALC = [
    "sampleset FID IID PGS SUM Z_norm2",
    "reference 7 7 PGS000018_hmPOS_GRCh38 9 9",
    "reference 0 1000000 PGS000018_hmPOS_GRCh38 9 9",
    "study 0 7 PGS000018_hmPOS_GRCh38 2 -0.2",
    "study 0 007 PGS000018_hmPOS_GRCh38 1 -0.1",
    "study 0 007 PGS000019_hmPOS_GRCh38 3 0.3",
]


def scores_of(cohort):
    return cohort.data.drop(columns=["time", "event"]).set_index("id").to_dict()


@pytest.mark.parametrize("separator", ["\t", " ", "   "])
@pytest.mark.parametrize(
    ("lines", "options", "expected"),
    [
        (PLINK, {}, {"cad": {"007": 1, "7": 2}, "ldl": {"007": 3, "7": 4}}),
        (PLINK, {"score_names": "ldl", "score_value": "avg"}, {"ldl": {"007": 0.015, "7": 0.02}}),
        (PLINK, {"score_names": {"prs": "cad_AVG"}}, {"prs": {"007": 0.005, "7": 0.01}}),
        (
            PGSC_CALC,
            {"score_names": ["PGS000018", "PGS000019"]},
            {"PGS000018": {"007": -0.1}, "PGS000019": {"007": 0.3}},
        ),
        (
            PGSC_CALC,
            {"score_names": {"prs": "PGS000018"}, "score_value": "SUM"},
            {"prs": {"007": 1, "7": 2}},
        ),
        (["id prs", "1e+06 0.5", "7 NA"], {}, {"prs": {"1000000": 0.5}}),
    ],
)
def test_layouts_and_choices(build, save, separator, lines, options, expected):
    path = save(*(line.replace(" ", separator) for line in lines), name="scores.txt")
    cohort = build(*PEOPLE, scores=path, **options)
    assert scores_of(cohort) == expected
    assert list(cohort.flow.iloc[-1]) == ["No score", 3 - len(cohort.data), len(cohort.data)]


def test_a_shuffled_join_agrees_with_a_dictionary(build):
    rng = np.random.default_rng(0)
    everyone = [f"{number:X}" for number in range(1, 900)]
    ours, theirs = (rng.choice(everyone, 600, replace=False).tolist() for _ in range(2))
    score_of = dict(zip(theirs, rng.random(600), strict=True))
    rows = [f"{person},2008-01-01," for person in ours]
    cohort = build(*rows, scores={"IID": theirs, "s": list(score_of.values())})
    assert scores_of(cohort) == {"s": {one: score_of[one] for one in ours if one in score_of}}
    with pytest.raises(InputError, match="repeated IDs in 2 of 601 rows"):
        build(*rows, rows[0])


def test_a_large_shuffled_join_gives_everyone_their_own_score():
    rng = np.random.default_rng(0)
    ours, theirs = (rng.permutation(400_000)[:300_000] for _ in range(2))
    extract = pd.DataFrame({"id": ours, "entry": 50, "onset": 55})
    options = {"id": "id", "baseline": "entry", "event": "onset", "end_of_follow_up": 60}
    data = build_cohort(extract, scores={"IID": theirs, "s": theirs / 2}, **options).data
    both = ours[np.isin(ours, theirs)]
    np.testing.assert_array_equal(data["id"].astype(int), both)
    np.testing.assert_array_equal(data["s"], both / 2)
    with pytest.raises(InputError, match="repeated IDs in 2 of 300,001 rows"):
        build_cohort(pd.concat([extract, extract[:1]]), **options)


def test_several_sources_and_frames(build, save):
    frame = pd.DataFrame({"IID": [7, 1000000], "bmi": [0.5, 0.6]})
    cohort = build(*PEOPLE, scores=[save(*PLINK, name="a.sscore"), frame])
    assert scores_of(cohort) == {"cad": {"7": 2}, "ldl": {"7": 4}, "bmi": {"7": 0.5}}
    assert cohort.scores == {"cad": "cad_SUM", "ldl": "ldl_SUM", "bmi": "bmi"}


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["IID prs", "1000000 1", "1000000 2"], {}, "repeated IDs in 2 of 2 rows"),
        ([*PGSC_CALC, PGSC_CALC[-1]], {}, "repeated IDs in 2 of 6 rows.* row 4"),
        (
            [*PGSC_CALC, PGSC_CALC[-1]],
            {"score_names": "PGS000019"},
            "2 of 2 rows.* Only rows whose",
        ),
        (["IID prs", "1000000_1000000 1"], {}, "No ID in column 'IID' is in the extract"),
        (["IID prs", "1000000 inf"], {}, "infinite"),
        (["IID prs", "1000000 failed"], {}, "has text that is not a number"),
        (["who prs", "1000000 1"], {}, "no column 'IID'"),
        (PLINK, {"score_names": "bmi"}, "The scores are 'cad', 'ldl'"),
        (PLINK, {"score_value": "Z_norm2"}, "No column ends in _Z_norm2"),
        (PGSC_CALC, {"score_value": "AVG"}, "no column 'AVG'"),
    ],
)
def test_faults_in_scores(build, save, lines, options, message):
    with pytest.raises(InputError, match=message) as raised:
        build(*PEOPLE, scores=save(*lines, name="scores.txt"), **options)
    assert "1000000" not in str(raised.value)


def test_lost_leading_zeros_are_pointed_out_but_not_matched(build):
    with pytest.warns(DataWarning, match="leading zeros"):
        cohort = build("007,2008-01-01,", "10,2008-01-01,", scores={"id": [7, 10], "s": [1, 2]})
    assert scores_of(cohort) == {"s": {"10": 2}}


@pytest.mark.parametrize(
    "lines",
    [
        ["7", "1000000", "55"],
        ["\ufeff7\r", "", ' "1000000" \r'],
        ["eid", "7.0", "1e+06"],
        ["\N{FULLWIDTH DIGIT SEVEN}", "1000000"],
        ["7,", "1000000,", ","],
        ["7 7", "1000000 1000000"],
        ["when,id", "2020-01-01,7", "2020-01-01,1000000"],
    ],
)
def test_withdrawal_lists_as_people_save_them(build, save, lines):
    cohort = build(*PEOPLE, withdrawn=save(*lines, name="withdrawn.csv"))
    assert list(cohort.data["id"]) == ["007"]


def test_withdrawals_from_values_sheets_and_several_files(build, save, tmp_path):
    frame = pd.DataFrame({"who": [7, 1000000]})
    frame.to_excel(tmp_path / "w.xlsx", header=False, index=False)
    frame.to_parquet(tmp_path / "w.parquet")
    several = [save("7", name="a.txt"), str(save("1000000", name="b.txt"))]
    floats = frame["who"].astype(float)
    for given in ({7, "1000000"}, floats, tmp_path / "w.xlsx", tmp_path / "w.parquet", several):
        assert list(build(*PEOPLE, withdrawn=given).data["id"]) == ["007"]


def test_an_empty_list_withdraws_nobody(build, save):
    with pytest.warns(DataWarning, match="lists nobody"):
        cohort = build(*PEOPLE, withdrawn=save(name="withdrawn.csv"))
    assert list(cohort.flow.iloc[1]) == ["Withdrawn", 0, 3]


@pytest.mark.parametrize("line", ['"1,000,000"', "1,000,000", "1000000 (by phone)"])
def test_a_withdrawal_that_cannot_be_read_is_not_passed_over(build, save, line):
    with pytest.raises(InputError, match="Line 1 is not one ID"):
        build(*PEOPLE, withdrawn=save(line, "7", name="withdrawn.csv"))


def test_a_list_that_matches_nobody_is_pointed_out(build):
    with pytest.warns(DataWarning, match="None of the 1 withdrawn IDs"):
        build(*PEOPLE, withdrawn=[55])


@pytest.mark.parametrize(
    ("ours", "listed", "message"),
    [
        ("00123", "123", "leading zeros"),
        ("123456789012", "1.23457E+11", "rounded"),
        ("123456789012", "123457000000", "rounded"),
        ("1234567890123456", "1234567890123450", "rounded"),
    ],
)
def test_a_damaged_withdrawal_list_is_refused(build, save, ours, listed, message):
    with pytest.raises(InputError, match=message):
        build(*PEOPLE, f"{ours},2008-01-01,", withdrawn=save("7", listed, name="withdrawn.csv"))


@pytest.mark.parametrize(
    ("lines", "options", "expected"),
    [
        (["id,prs,ldpred,prs_avg", "7,1,2,3"], {"score_names": "prs"}, {"prs": 1}),
        (["id,prs,ldpred,prs_avg", "7,1,2,3"], {}, {"prs": 1, "ldpred": 2, "prs_avg": 3}),
        (["FID IID In_Regression PRS", "7 7 Yes 0.5"], {}, {"PRS": 0.5}),
        (["IID prs age PC1", "7 0.5 NA 0.1"], {}, {"prs": 0.5}),
        (["IID prs ldl", "7 0.5 NA"], {}, {"prs": 0.5, "ldl": np.nan}),
        (["sampleset,accession,sample_id,score,score_avg", "a,PGS1,7,4,2"], {}, {"PGS1": 4}),
        (
            ["sampleset,accession,sample_id,score,score_avg", "a,PGS1,7,4,2", "a,PGS2,7,6,3"],
            {"score_names": "PGS2", "score_value": "AVG"},
            {"PGS2": 3},
        ),
    ],
)
def test_only_scores_are_scores(build, save, lines, options, expected):
    (person,) = build(*PEOPLE, scores=save(*lines, name="s.txt"), **options).data.to_dict("records")
    assert dict(list(person.items())[3:]) == pytest.approx(expected, nan_ok=True)


def test_files_are_named_and_chromosomes_summed(build, save):
    def plink(name, value, column="SCORE1_SUM"):
        return save(f"#IID ALLELE_CT {column}", f"7 10 {value}", name=name)

    one, two, mean = plink("1.sscore", 1), plink("2.sscore", 2), plink("3.sscore", 4, "SCORE1_AVG")
    cohort = build(*PEOPLE, scores={"cad": [one, two], "ldl": mean})
    assert scores_of(cohort) == {"cad": {"7": 3}, "ldl": {"7": 4}}
    for scores, message in [
        ([one, two], "name the files"),
        ({"cad": [one, mean]}, "Only sums can be added"),
        ({"cad": [one, one]}, "different files"),
    ]:
        with pytest.raises(InputError, match=message):
            build(*PEOPLE, scores=scores)
