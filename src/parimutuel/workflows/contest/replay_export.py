"""Making an exported contest's published predictions again, from its entrants' and its truths."""

import numpy as np
import pyarrow as pa

from parimutuel import __version__
from parimutuel.core.arrays import Floats, any_answered
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.core.progress import counted
from parimutuel.inputs.export import Export, ExportedRound
from parimutuel.inputs.hub.terms import HubTerms, Values
from parimutuel.report.summary import Summary
from parimutuel.tables.write import Column
from parimutuel.workflows.contest.closed_rounds import Terms
from parimutuel.workflows.contest.outcome import combine

# Of the size of a round's predictions. Processors and libraries round differently.
_SAME = 1e-6


def replay(export: Export, round_name: str | None) -> tuple[Summary, list[Column]]:
    record = export.record
    metric = export.target.find_metric(record["score"])
    is_from_hub = record.get("from_hub", False)
    terms = Terms(
        export.target,
        metric,
        Values.of(record["value"]),
        record["fixed"],
        is_from_hub,
        record.get("compound"),
    )
    rounds = _choose(export, round_name)
    as_table = _as_hub if export.hub else _as_table
    parts = []
    differences = {}
    for round in counted(rounds, "Replaying", len(rounds)):
        made = round.record
        earlier = [
            other
            for other in export.rounds
            if other.closes < round.closes and other.name not in made["unseen"]
        ]
        outcome = combine(
            round, earlier, made["entrants"], terms, learn=made["learned"], totals=round.totals
        )
        market = outcome.combined["market"]
        differences[round.name] = _difference(market, round.read_published())
        parts.append(as_table(export, round, market))
    table = pa.concat_tables(parts)
    return _summarise(export, rounds, differences), list(map(Column, table.column_names, table))


def _choose(export: Export, name: str | None) -> list[ExportedRound]:
    ids = export.hub["rounds"] if export.hub else {}
    chosen = [
        round for round in export.rounds if name in {None, "all", round.name, ids.get(round.name)}
    ]
    if not export.rounds:
        raise InputError("no round had closed when this was exported", source=str(export.folder))
    if not chosen:
        names = listed([round.name for round in export.rounds])
        raise InputError(f"there is no closed round {name!r}, only {names}", advice="see {round}")
    return chosen


def _difference(market: Floats, published: Floats) -> float:
    if (np.isnan(market) != np.isnan(published)).any():
        return np.inf
    market = np.nan_to_num(market)
    published = np.nan_to_num(published)
    return float(np.abs(market - published).max() / (np.abs(published).max() or 1))


def _as_table(export: Export, round: ExportedRound, market: Floats) -> pa.Table:
    ids = round.read_questions()
    names = [export.added("round"), *export.id_columns]
    numbers = [pa.array(column, from_pandas=True) for column in market.T]
    return pa.table([pa.repeat(round.name, len(ids)), *ids, *numbers], [*names, *export.columns])


def _as_hub(export: Export, round: ExportedRound, market: Floats) -> pa.Table:
    terms = HubTerms(**export.hub["terms"])
    rows = np.flatnonzero(any_answered(market))
    tasks = terms.tasks(export.hub["rounds"][round.name], round.read_questions())
    return terms.long(tasks, rows, market[rows])


def _summarise(
    export: Export, rounds: list[ExportedRound], differences: dict[str, float]
) -> Summary:
    largest = max(differences.values())
    notes = []
    unlike = [name for name, difference in differences.items() if difference > _SAME]
    verdict = f"They are the published ones: the largest relative difference is {largest:.1g}."
    if unlike:
        verdict = f"They differ from the published ones in {listed(unlike)}."
        releases = {round.record["release"] for round in rounds if round.name in unlike}
        releases.discard(__version__)
        text = "A file of the export has been changed, or the methods have."
        if export.record.get("n_damaged"):
            text = "The export lacks uploads that were damaged on the server; see receipts.csv."
        if releases:
            text = f"Those were published by release {listed(sorted(releases))}; use it to replay."
        notes.append(Note(text))
    if export.hub:
        advice = "With any option but {round}, it is combined as other hubs are."
        notes.append(Note("This hub is a hosted contest's export.", advice=advice))
    return Summary(
        title=export.record["title"],
        lead=f"The market's predictions for {plural(len(rounds), 'round')}, each made again from "
        "the entrants' and from the truth as it stood at the deadline.",
        listings=[],
        verdict=verdict,
        data={"reproduced": not unlike, "differences": differences},
        notes=notes,
    )
