import pytest

from dca_surv import build_cohort


@pytest.fixture
def save(tmp_path):
    def write(*lines, name="extract.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def build(save):
    """A cohort from rows of `id,entry,onset` and any further columns."""

    def from_rows(*rows, columns="", **options):
        path = save(",".join(filter(None, ["id,entry,onset", columns])), *rows)
        usual = {"baseline": "entry", "event": "onset", "end_of_follow_up": "2020-01-01"}
        return build_cohort(path, id="id", **usual | options)

    return from_rows


@pytest.fixture
def fates():
    """Each person's (years, event), or the step that excluded them."""

    def of(cohort):
        included = {row.id: (row.time, row.event) for row in cohort.data.itertuples()}
        return included | dict(cohort.excluded.itertuples(index=False))

    return of
