"""Telling the user which cells were set aside."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import plural
from parimutuel.core.errors import Note
from parimutuel.report.summary import Summary
from parimutuel.targets.screen import Wild
from parimutuel.targets.target import Target

_MOST_NAMED = 3
_MANY = 0.2  # A model that loses this share of its rows gets a warning.
_LEAST_ROWS_TO_WARN = 10

# From a row, and a model or None for the truth, to a note whose text quotes that cell.
Cite = Callable[[int, int | None], Note]


def note_wild_cells(
    wild: Wild, names: list[str], cite: Cite, noun: str, *, is_whole: bool = True
) -> list[Note]:
    """The first wild `noun` of a few models, a few wild truths, and how many there are."""
    rows, owners = np.divmod(np.flatnonzero(wild.predictions), len(names))
    owner, first = np.unique(owners, return_index=True)
    first_rows = dict(zip(owner.tolist(), rows[first].tolist(), strict=True))
    counts = np.bincount(owners)
    models = sorted(first_rows, key=lambda i: (first_rows[i], names[i]))
    truths = np.flatnonzero(wild.truths).tolist()
    notes = []
    for model in models[:_MOST_NAMED]:
        text = f"is far from the other {noun}s, so it was set aside"
        if n_later := counts[model] - 1:
            verb = "was" if n_later == 1 else "were"
            text += f", as {plural(n_later, f'later {noun}')} of {names[model]!r} {verb}"
        notes.append(_about(cite(first_rows[model], model), f"{text}."))
    for row in truths[:_MOST_NAMED]:
        text = f"is far from every {noun}, so it was set aside, and neither learned nor scored."
        notes.append(_about(cite(row, None), text))
    if is_whole and max(len(models), len(truths)) > _MOST_NAMED:
        notes.append(note_total(counts.sum(), len(truths), noun))
    return notes


def note_total(n_predictions: int, n_truths: int, noun: str) -> Note:
    text = f"{plural(n_predictions, noun)} and {plural(n_truths, 'truth')}"
    return Note(f"In all, {text} were set aside as wild.")


def add_wild_cells(
    summary: Summary, wild: Wild, names: list[str], cite: Cite, noun: str, advice: str = ""
) -> None:
    """`advice` says how to keep them. The counts in the summary's data add up over calls."""
    notes = note_wild_cells(wild, names, cite, noun)
    if notes:
        notes[-1] = replace(notes[-1], advice=advice)
    summary.notes += notes
    counts = summary.data.setdefault("set_aside", {"predictions": 0, "truths": 0})
    counts["predictions"] += int(wild.predictions.sum())
    counts["truths"] += int(wild.truths.sum())


def warn_of_many(wild: Mask, names: list[str], advice: str) -> list[Note]:
    """For new rows, where a model's whole table may be in another order or unit."""
    counts = wild.sum(axis=0)
    many = max(_MANY * len(wild), _LEAST_ROWS_TO_WARN)
    return [
        Note(
            f"{counts[model]:,} of the {len(wild):,} test predictions of {names[model]!r} were set "
            "aside, since they are much further from the other models' than its held-out ones.",
            advice=advice,
        )
        for model in np.flatnonzero(counts >= many)
    ]


def find_oddest(target: Target, row: Floats, model: int) -> tuple[int, float]:
    """The place and value of the number that is furthest off, from all a row's predictions."""
    own = np.ravel(row[model])
    centre = np.ravel(target.median(row[None]))
    if not target.is_bounded:
        one_changed = np.where(np.eye(len(own), dtype=bool), own, centre)
        with np.errstate(over="ignore"):
            place = np.nanargmax(target.distance(one_changed.reshape(-1, *target.shape), centre))
    elif len(own) == 2 and not target.has_partial_answers:
        place = np.intp(1)  # Each says as much as the other, and a file most often has this one.
    else:  # A false certainty is a probability that is far too low.
        place = np.nanargmax(np.abs(centre - own) / (np.minimum(own, 1 - own) + 1e-15))
    return int(place), float(own[place])


def _about(cell: Note, text: str) -> Note:
    return replace(cell, text=f"{cell.text} {text}")
