"""A team's one file for a round, read as answers to each of a hub's contests."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from parimutuel.core.checks import listed, plural
from parimutuel.inputs.hub.checks import strict, weekly
from parimutuel.inputs.hub.long_answers import refuse_other_rounds
from parimutuel.inputs.hub.models import round_in_name
from parimutuel.inputs.hub.terms import LONG_COLUMNS, HubTerms
from parimutuel.server.contests.answer_uploads import (
    Answers,
    no_answers,
    note_abstentions,
    read_long_answers,
)
from parimutuel.server.contests.uploads import Upload, notes_on, opened_upload
from parimutuel.server.hubs import shared_rounds
from parimutuel.server.hubs.shared_rounds import SharedRound
from parimutuel.server.models import Hub, Round
from parimutuel.server.naming import LONGEST_NAME
from parimutuel.server.refusal import Refusal
from parimutuel.tables.table import Table

# The usual advice offers a workbook, which no hub takes.
_ADVICE = {
    "decimal": "write commas between the cells, decimal points and no thousands separator",
    "encoding": "save it in UTF-8",
}


class WeeklyFile(NamedTuple):
    round_name: str
    answers: dict[Round, Answers]  # For each of the round's contests, even if it has none.
    notes: list[str]

    @property
    def n_answered(self) -> int:
        return sum(len(answers.rows) for answers in self.answers.values())


def read_weekly_file(
    hub: Hub, upload: Upload, round_name: str | None, arrived: datetime
) -> WeeklyFile:
    """The result depends on the file and the round alone."""
    config = hub.read_config()
    all_terms = hub.contest_terms()
    rounds = {round.name: round for round in shared_rounds.of_hub(hub)}

    with opened_upload(upload, LONG_COLUMNS, advice=_ADVICE) as table:
        _require_long(table)
        round = _find_round(table, upload.name, round_name, rounds, all_terms)
        _require_in_time(round, rounds, arrived)
        notes = _compare_with_name(upload.name, round, rounds)
        refuse_other_rounds(table, round.name, round.lead.contest.hub_terms)
        weekly.require_format(upload.name, hub.file_formats(round.name))
        if config:
            strict.check_file(config, round.name, table)

        asking = [
            weekly.Asking(part.contest.hub_terms, part.read_questions()) for part in round.parts
        ]
        shares = weekly.share_out(table, asking)
        rest = table.part(~np.any(shares, axis=0))
        if len(rest) and not config:
            weekly.check_by_terms(rest, all_terms)
        answers = {
            part: _read_share(part, own, table.part(share))
            for part, own, share in zip(round.parts, asking, shares, strict=True)
        }
        notes += notes_on(table) + _note_rest(rest, all_terms)

    for part, own in answers.items():
        if own.notes:
            notes.append(f"{part.contest.name}: {' '.join(own.notes)}")
    notes += note_abstentions(answers)
    read = WeeklyFile(round.name, answers, notes)
    if not read.n_answered:
        contests = listed([part.contest.name for part in round.parts])
        raise Refusal(422, f"No row answers a question of {round.name!r} in {contests}.", "file")
    return read


def _require_long(table: Table) -> None:
    for name in LONG_COLUMNS:
        if table.match(name) is None:
            text = f"the file has no column {name!r}, which a hubverse file must have"
            raise table.fault(text, column=name, advice="send a template to its own contest")


def _find_round(
    table: Table,
    file_name: str,
    chosen: str | None,
    rounds: dict[str, SharedRound],
    all_terms: list[HubTerms],
) -> SharedRound:
    """The one that the sender chose, or that the file's round column gives, or else its name."""
    if chosen:
        if chosen not in rounds:
            text = f"The hub has no round {chosen[:LONGEST_NAME]!r}{_open_ones(rounds)}."
            raise Refusal(422, text, "round")
        return rounds[chosen]
    columns = [terms.round_column for terms in all_terms if terms.round_column]
    cells = {name: weekly.usual_cell(table, name) for name in columns if table.match(name)}
    names = [cell for cell, _ in cells.values()] + [round_in_name(file_name, rounds)]
    for name in names:
        if name in rounds:
            return rounds[name]
    for column, (_, row) in cells.items():
        text = f"{table.quote(row, column)} is not one of the hub's rounds{_open_ones(rounds)}"
        raise table.fault(text, row, column=table.find(column))
    if columns:
        text = f"the file has no column {columns[-1]!r}, which says what round it is for"
        raise table.fault(text, column=columns[-1])
    text = f"Name the round, or start the file's name with it{_open_ones(rounds)}."
    raise Refusal(422, text, "round")


def _require_in_time(round: SharedRound, rounds: dict[str, SharedRound], arrived: datetime) -> None:
    """The usual cause is last week's file, or last week's date left in its rows."""
    if not round.lead.is_open_at(arrived):
        state = "has not opened yet" if arrived < round.lead.opens else "has closed"
        text = f"The file is for the round {round.name!r}, which {state}{_open_ones(rounds)}."
        raise Refusal(409, text)


def _open_ones(rounds: dict[str, SharedRound]) -> str:
    """The end of a sentence."""
    names = [name for name, round in rounds.items() if round.state == "open"]
    return f"; open now: {listed(names)}" if names else "; no round is open"


def _compare_with_name(
    file_name: str, round: SharedRound, rounds: dict[str, SharedRound]
) -> list[str]:
    """If the name's round is open too, either may be meant."""
    named = round_in_name(file_name, rounds)
    if named is None or named == round.name:
        return []
    text = f"The file is named for the round {named!r}, but is for {round.name!r}."
    if rounds[named].state == "open":
        raise Refusal(422, f"{text} Make the two agree.", "file")
    return [text]


def _read_share(round: Round, asking: weekly.Asking, table: Table) -> Answers:
    if not len(table):
        return no_answers(round)
    weekly.refuse_misdated(table, asking)
    return read_long_answers(round, asking.questions, table)


def _note_rest(rest: Table, all_terms: list[HubTerms]) -> list[str]:
    """On sound rows that no contest asks for in this round."""
    if not len(rest):
        return []
    columns = [*dict.fromkeys(name for terms in all_terms for name in terms.target_keys)]
    cells = zip(*(rest.text(name) for name in [*columns, "output_type"]), strict=True)
    subjects = listed([" ".join(subject) for subject in dict.fromkeys(cells)])
    return [f"Passed over {plural(len(rest), 'row')} for {subjects}, which no contest asks for."]
