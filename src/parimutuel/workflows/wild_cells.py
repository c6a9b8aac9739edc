"""Telling the user which cells `auto` set aside."""

from dataclasses import replace

import numpy as np

from parimutuel.core.arrays import Mask
from parimutuel.core.checks import plural
from parimutuel.core.errors import Note
from parimutuel.evaluation.backtest import Rounds
from parimutuel.experts.problem import Problem
from parimutuel.experts.replay import Run
from parimutuel.inputs.forecast.rounds import Panel

_MOST_NAMED = 3


def without_huge_numbers(rounds: Rounds) -> Rounds:
    """`auto` would take them for gaps, and so must the baselines, whose losses would overflow."""
    largest = Problem(rounds.loss, rounds.forecasts.shape[2:], rounds.quantiles, None).loss.high
    if len(places := np.argwhere(np.abs(rounds.forecasts) > largest)):
        rounds = replace(rounds, forecasts=rounds.forecasts.copy())
        rounds.forecasts[places[:, 0], places[:, 1]] = np.nan
    return replace(rounds, y=np.where(np.abs(rounds.y) > largest, np.nan, rounds.y))


def note_wild_cells(panel: Panel, used: Rounds, run: Run) -> list[Note]:
    """The first wild forecast of a few experts, a few wild truths, and how many there are."""
    given = panel.rounds
    forecasts = run.wild_forecasts | (_attended(given) & ~_attended(used))
    truths = np.flatnonzero(run.wild_truths | (np.isnan(used.y) & ~np.isnan(given.y)))
    firsts, counts = forecasts.argmax(axis=0), forecasts.sum(axis=0)
    experts = sorted(np.flatnonzero(counts).tolist(), key=lambda i: (firsts[i], given.experts[i]))
    notes = []
    for i in experts[:_MOST_NAMED]:
        text = "is far from the other forecasts and the last truth, so it was set aside"
        if counts[i] > 1:
            text += f", as {plural(counts[i] - 1, 'later forecast')} of {given.experts[i]!r} "
            text += "was" if counts[i] == 2 else "were"
        notes.append(_about(panel, firsts[i], i, f"{text}."))
    for t in truths[:_MOST_NAMED]:
        text = "is far from every forecast and the last truth, so it was not learned from."
        notes.append(_about(panel, t, None, text + " It is scored." * (not np.isnan(used.y[t]))))
    if max(len(experts), len(truths)) > _MOST_NAMED:
        text = f"{plural(counts.sum(), 'forecast')} and {plural(len(truths), 'truth')}"
        notes.append(Note(f"In all, {text} were set aside as wild."))
    return notes


def _attended(rounds: Rounds) -> Mask:
    return ~np.isnan(rounds.forecasts.reshape(*rounds.forecasts.shape[:2], -1)[:, :, 0])


def _about(panel: Panel, t: int, i: int | None, text: str) -> Note:
    """A hub's cells are in many files, so they go by their model and task."""
    rounds = panel.rounds
    if panel.cite:
        cell = panel.cite(t, None if i is None else rounds.experts[i])
        return replace(cell, text=f"{cell.text} {text}")
    values = np.ravel(rounds.y[t] if i is None else rounds.forecasts[t, i])
    task = ", ".join(f"{column.name} {column.text[int(t)].as_py()}" for column in panel.index)
    whose = "The truth" if i is None else f"The forecast of {rounds.experts[i]!r}"
    return Note(f"{whose} for {task}, {values[np.abs(values).argmax()]:g}, {text}")
