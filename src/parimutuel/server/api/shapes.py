"""The shapes of the API's requests and answers.

The names of these classes, and any docstrings, are published in the OpenAPI schema.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Self
from uuid import UUID

from ninja import Field, Schema
from pydantic import BaseModel

from parimutuel.server.models import Contest

# Refusals


class Error(Schema):
    message: str
    line: int | None
    column: str | None
    field: str | None


class Errors(Schema):
    errors: list[Error]


# Contests


class NewContest(Schema):
    name: str
    kind: str = Field(description="classes, ordered, number, quantiles, cdf, samples or labels")
    id: list[str] = Field(description="The columns that tell questions apart.")
    classes: list[str | int] | None = None
    levels: list[float] | None = None
    labels: list[str | int] | None = None
    thresholds: list[str | int | float] | None = None
    samples: int | None = Field(None, description="The most that an entrant gives for a question.")
    public: bool = False
    title: str = ""
    description: str = Field("", description="In Markdown.")
    score: str | None = Field(
        None,
        description="A metric, such as log, rmse or wis; if fixed, also auc or f1.",
    )
    zone: str = "UTC"
    fixed: bool = Field(False, description="One test set, in place of rolling rounds.")
    open_sign_up: bool = False
    daily_quota: int | None = None
    models_each: int | None = None
    least_coverage: float | None = Field(
        None, description="The share of the questions to answer, to be ranked. By default 0.5."
    )
    units: str = Field("", description="For the axis of a chart, such as `Patients a week`.")
    date_column: str | None = Field(None, description="The id of the date that is forecast.")
    horizon_column: str | None = Field(None, description="The id that says how far ahead that is.")


class ContestOut(Schema):
    name: str
    title: str
    kind: str
    id: list[str]
    columns: list[str] = Field(description="Those of a submission, after the ids.")
    score: str
    zone: str
    public: bool
    fixed: bool
    least_coverage: float
    units: str
    date_column: str | None
    horizon_column: str | None


class HubOut(Schema):
    name: str
    title: str
    zone: str
    public: bool
    file_formats: list[str] = Field(description="Of a team's file. If empty, any will do.")
    contests: list[ContestOut]


class NewCeilings(Schema):
    column: str | None = Field(
        None, description="That holds them. By default `ceiling`, `population` or the only other."
    )


class NewHubCeilings(NewCeilings):
    target: list[str] = Field([], description="May be repeated. By default all.")


class NewNames(Schema):
    column: str | None = Field(
        None,
        description="That holds them. By default `COLUMN_name`, `name` or the only other.",
    )


class ChangedContests(Schema):
    contests: list[str] = Field(description="Those that have changed.")
    notes: list[str]

    @classmethod
    def of(cls, contests: Sequence[Contest], notes: Sequence[str] = ()) -> Self:
        return cls(contests=[contest.name for contest in contests], notes=list(notes))


# Rounds

_DATE_ORDER = "dmy or mdy, for dates such as 09/01/2027 that could be either."
_REST = "Also change the later rounds of its season."


class NewRound(Schema):
    name: str
    closes: datetime = Field(description="With a zone.")
    opens: datetime | None = Field(None, description="With a zone. By default at once.")
    repeat: int = Field(1, description="The number of rounds. Dates in names and ids move on.")
    every_days: int = 7
    date_order: str | None = Field(None, description=_DATE_ORDER)


class NewQuestions(Schema):
    rest: bool = Field(False, description=f"{_REST} Dates in their ids move on.")
    date_order: str | None = Field(None, description=_DATE_ORDER)


class RoundOut(Schema):
    name: str
    opens: datetime
    closes: datetime
    state: Literal["scheduled", "open", "closing", "closed"]
    questions: int
    notes: list[str] = []  # noqa: RUF012


class HubRoundOut(RoundOut):
    contests: list[str] = Field(description="The names of those that have this round.")


class Deadline(Schema):
    closes: datetime
    opens: datetime | None = Field(None, description="For a round that has not opened.")
    rest: bool = Field(False, description=_REST)


# Entrants and their submissions


class Name(Schema):
    name: str


class Designation(Schema):
    name: str
    designated: bool


class ModelOut(Schema):
    name: str
    designated: bool
    benchmark: bool
    notes: list[str]


class EntrantOut(Schema):
    name: str
    token: str


class Checked(Schema):
    answered: int
    notes: list[str]


class Receipt(Schema):
    receipt: str
    entrant: str
    disqualified: bool = Field(description="Whether its entrant is.")
    arrived: datetime
    sha256: str | None = Field(description="Of the file. Null while it is sealed from the caller.")
    answered: int | None
    counts: bool = Field(description="Whether it is the upload that counts, as things stand.")
    chosen: bool = Field(description="By its entrant, as its final upload to a fixed test set.")
    public_score: float | None = Field(
        description="For its entrant, while a fixed test set is open, if it moved the score shown."
    )
    notes: list[str] = []  # noqa: RUF012


_BY_CONTEST = "The number of questions answered in each contest."


class WhichRound(Schema):
    round: str | None = Field(None, description="By default from the file's rows, or its name.")


class HubChecked(Checked):
    round: str
    contests: dict[str, int] = Field(description=_BY_CONTEST)


class HubReceipt(Schema):
    receipt: str = Field(description="Each of the round's contests lists it too.")
    entrant: str
    round: str
    arrived: datetime
    sha256: str | None = Field(description="Of the file. Null while it is sealed from the caller.")
    answered: int | None
    contests: dict[str, int] | None = Field(description=_BY_CONTEST)
    counts: bool = Field(description="Whether any of it counts, as things stand.")
    notes: list[str] = []  # noqa: RUF012


class Choice(Schema):
    receipt: UUID | None = Field(description="Null lets the last upload count again.")


# Truth and standings


class TruthOut(Schema):
    unknown: int
    provisional: int
    final: int
    void: int
    held: int = Field(0, description="Far from every entrant, and waiting to be confirmed.")
    changed: str
    notes: list[str]


class ObservedInContest(Schema):
    name: str
    observations: int = Field(description="Those that are new, or new versions.")
    rounds: list[str] = Field(description="Those whose truth changed.")
    changed: str


class ObservedOut(Schema):
    changed: str
    contests: list[ObservedInContest] = Field(description="Those that the file is about.")
    notes: list[str]


class ScoresQuery(Schema):
    by: list[str] = Field([], description="Id columns, `round` or `month`.")
    series: list[str] = Field([], description="Only this series: its cell in each column.")
    first: str | None = Field(None, alias="from", description="The first round to score.")
    to: str | None = Field(None, description="The last round to score.")
    scale: Literal["natural", "log"] = "natural"
    against: str = Field("market", description="Also score `median`, `mean` or an entrant.")


class Score(BaseModel):
    # Not a `Schema`, which is slow to read a long list of entrants.
    score: float | None


class Standing(Score):
    name: str
    rank: int | None
    skill: float | None
    skill_error: float | None
    compared_score: float | None = Field(description="Its own, on the questions of `median_score`.")
    median_score: float | None = Field(description="The median's, from which skill follows.")
    coverage: float | None
    credit: float | None
    benchmark: bool = Field(description="Scored, but no part of the market.")
    designated: bool = Field(description="If not, it is ranked, and the market leaves it out.")


class StandingsOut(Schema):
    current: bool
    market: Score
    mean: Score
    median: Score
    house: float | None = Field(None, description="The credit of the base rates.")
    held: int = Field(description="Truths that are not scored until an organiser confirms them.")
    already_out: int = Field(description="Questions not scored: their truth was out at the close.")
    entrants: list[Standing]
    disqualified: list[str]
