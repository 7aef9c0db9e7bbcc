"""The keys of a study file and their types. Each description completes "... must be"."""

from datetime import date
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1

_Label: TypeAlias = str | bool | int | float
_Time: TypeAlias = str | date | float
Column = Annotated[str, Field(description="a column's name in quotes")]
MaybeColumn = Annotated[str | None, Field(description="a column's name in quotes")]
Text = Annotated[str | None, Field(description="text in quotes")]
Whole = Annotated[int, Field(description="a whole number without quotes")]
MaybeWhole = Annotated[int | None, Field(description="a whole number without quotes")]
Number = Annotated[float | None, Field(description="a number without quotes")]
Numbers = Annotated[float | list[float] | None, Field(description="a number or a list of numbers")]
Flag = Annotated[bool | None, Field(description="true or false, without quotes")]
Labels = Annotated[_Label | list[_Label] | None, Field(description="a value or a list of values")]
Columns = Annotated[str | list[str] | None, Field(description="a column or a list of columns")]
Files = Annotated[str | list[str] | None, Field(description="a file's path or a list of paths")]
Names = Annotated[
    str | list[str] | dict[str, str] | None,
    Field(description="a name, a list of names, or a table of names"),
]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


class CohortSection(Section):
    """The options of `build_cohort`."""

    extract: str = Field(description="a file's path")
    id: Column
    baseline: Column
    event: Names
    end_of_follow_up: _Time | Annotated[tuple[str, dict[str, _Time]], Field(strict=False)] = Field(
        description='a date, an age, a column, or ["region column", {region = date}]'
    )
    death: Names = None
    lost: Names = None
    withdrawn: Files = None
    scores: Files = None
    score_names: Names = None
    score_value: Text = None
    keep: Names = None
    date_order: Literal["day_first", "month_first"] | None = Field(
        None, description='"day_first" or "month_first"'
    )


class SubgroupsSection(Section):
    """The options of `decision_curve` that differ for the curve with `by`."""

    prevalence: dict[str, float] = Field(description="a table of group = number")


class FoldsSection(Section):
    folds: Whole = 5
    repeats: Whole = 1
    groups: MaybeColumn = None


class CrossFitSection(FoldsSection):
    """The options of `cross_fit` that the study does not already give."""

    models: dict[str, str] = Field(description='a table of formulas, as in {base = "age + sex"}')


class AddScoreSection(FoldsSection):
    """The options of `add_score` that the study does not already give."""

    risk: Column
    score: Columns
    adjust: Columns = None


class StudyFile(Section):
    """Format 1. A later format may add keys, but a file of this one must keep its meaning."""

    format: Whole = FORMAT
    title: Text = None
    out: Text = None
    data: Text = None
    cohort: CohortSection | None = Field(None, description="a table, headed [cohort]")
    risks: str | list[str] | dict[str, str | dict[str, str]] | None = Field(
        None, description="a column, a list of columns, or a table of label = column"
    )
    cross_fit: CrossFitSection | None = Field(None, description="a table, headed [cross_fit]")
    add_score: AddScoreSection | None = Field(None, description="a table, headed [add_score]")
    event: MaybeColumn = None
    time: MaybeColumn = None
    horizon: Numbers = None
    time_unit: Text = None
    cause: Labels = None
    competing: Labels = None
    no_event: Labels = None
    weights: MaybeColumn = None
    prevalence: float | None = Field(
        None, description="one number, for everyone. Each group's goes under [subgroups]"
    )
    harm: dict[str, float | str] | None = Field(None, description="a table of model = harm")
    by: Columns = None
    subgroups: SubgroupsSection | None = Field(None, description="a table, headed [subgroups]")
    missing: Literal["raise", "drop"] = Field("raise", description='"raise" or "drop"')
    level: Number = 0.95
    thresholds: float | list[float] | str | None = Field(
        None, description='a list of numbers, or a range such as "0.01:0.3:0.005"'
    )
    at: Numbers = None
    compare: list[str] | list[list[str]] | None = Field(
        None, description='two strategies, as in ["new", "old"], or a list of such pairs'
    )
    bands: Flag = False
    replicates: MaybeWhole = None
    risk_groups: int | None = Field(None, ge=1, le=100, description="a whole number from 1 to 100")
    seed: Whole = 0
    min_count: MaybeWhole = None


SECTIONS: dict[str, type[Section]] = {
    "cohort": CohortSection,
    "cross_fit": CrossFitSection,
    "add_score": AddScoreSection,
    "subgroups": SubgroupsSection,
}
