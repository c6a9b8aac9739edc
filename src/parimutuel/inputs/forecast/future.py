"""The coming forecasts, which are made after every truth of the backtest is known."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Integers, Mask, Moments, answering
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.forecast.experts import are_benchmarks
from parimutuel.inputs.forecast.sheet import Sheet
from parimutuel.inputs.forecast.timing import just_after
from parimutuel.tables.names import find_name
from parimutuel.tables.table import Table


def as_future(sheet: Sheet, backtest: Sheet) -> Sheet:
    """With no truths, and with its dates, as the backtest counts them, for its times."""
    rounds = sheet.rounds
    is_by_date = backtest.request.date or any(map(tells_dates_apart, (backtest.rounds, rounds)))
    dates = _filled(rounds.date, rounds.time) if is_by_date else rounds.time
    if sheet.request.in_order:
        dates = dates + backtest.rounds.time.max()
    if np.isnan(rounds.forecasts).all():
        raise sheet.table.fault("the table holds no forecasts")
    if not np.isnan(rounds.y).all():
        text = "its truths were neither learned from nor scored."
        sheet.table.note(text, advice="To score them, give it as a table, and not as {future}.")
    future = replace(
        rounds,
        y=np.full(len(dates), np.nan),
        time=dates,
        known_at=None,
        dates=dates,
        is_future=np.ones(len(dates), bool),
    )
    return replace(sheet, rounds=future)


def with_backtests_names(sheet: Sheet, backtest: Sheet, partner: str | None) -> Sheet:
    """An expert may be named after its file, which is `partner` in the backtest, or be refitted."""
    known = backtest.rounds.experts
    by_number = {number: name for name, number in backtest.model_numbers.items()}
    names = {}
    for name in sheet.rounds.experts:
        guesses: list[str | None] = [f"{partner}/{name}", name]
        if "UPDATE" in name:
            guesses.append(by_number.get(sheet.model_numbers.get(name, "")))
        if name == sheet.table.source.stem:
            guesses.append(partner)
        found = (find_name(guess, known) for guess in guesses if guess)
        names[name] = next((known[place] for place in found if place is not None), name)
        if names[name] not in known and any(own.endswith(f"/{name}") for own in known):
            text = f"several tables have an expert {name!r}, and it is not clear whose this is"
            raise sheet.table.fault(text, advice="give a {future} for each table, in their order")
    if len(set(names.values())) < len(names):
        return sheet
    old = {new: name for name, new in names.items()}
    cite = sheet.cite
    return replace(
        sheet,
        rounds=replace(sheet.rounds, experts=list(old)),
        unnamed=frozenset(names[name] for name in sheet.unnamed),
        cite=lambda row, expert: cite(row, expert and old[expert]),
    )


def tells_dates_apart(rounds: Rounds) -> bool:
    """Whether a series has rounds for several dates at one time. They are in order."""
    if rounds.dates is None:
        return False
    is_same = (rounds.time[1:] == rounds.time[:-1]) & (rounds.series[1:] == rounds.series[:-1])
    if rounds.is_future is not None:
        is_same &= ~rounds.is_future[1:]
    return bool(is_same.any())


def settle_dates(sheet: Sheet) -> Sheet:
    """The date on which a truth is known stands for the date forecast only if nothing else can."""
    rounds = sheet.rounds
    if rounds.dates is None:
        return sheet
    dates = _filled(rounds.dates, rounds.time)
    if not sheet.request.date and not tells_dates_apart(rounds):
        dates = None if rounds.is_future is None else rounds.time  # type: ignore[assignment]
    return replace(sheet, rounds=replace(rounds, dates=dates))


def _filled(dates: Moments, time: Moments) -> Moments:
    is_missing = np.isnan(dates)
    return np.where(is_missing, time, dates) if is_missing.any() else dates


def with_future_last(sheet: Sheet) -> Sheet:
    rounds = sheet.rounds
    if rounds.is_future is None:
        return sheet
    past, future = np.flatnonzero(~rounds.is_future), np.flatnonzero(rounds.is_future)
    if not past.size:
        raise sheet.table.fault(f"no line gives a time in {sheet.request.time!r}")
    future = future[np.lexsort((rounds.date[future], rounds.series[future]))]
    _refuse_known_dates(sheet, future)
    new = np.setdiff1d(rounds.series[future], np.flatnonzero(np.bincount(rounds.series[past])))
    if new.size:
        names = listed(["/".join(rounds.keys[series]) for series in new], 3)
        sheet.table.note(f"it has no backtest of {new.size:,} of the future's series: {names}.")
    order = np.append(past, future)
    return sheet if (np.diff(order) == 1).all() else sheet.take(order)


def _refuse_known_dates(sheet: Sheet, future: Integers) -> None:
    """To learn from their truths first would make their forecasts look better than they are."""
    rounds = sheet.rounds
    is_known = ~np.isnan(rounds.y)
    last = pd.Series(rounds.date[is_known]).groupby(rounds.series[is_known]).max()
    is_early = rounds.date[future] <= last.reindex(rounds.series[future]).to_numpy()
    if is_early.any():
        place = sheet.take(future[is_early]).first_place()
        text = (
            f"it has truths as late as {is_early.sum():,} of the future's rounds, such as {place}"
        )
        advice = "end the backtest before them, or give them as a table with their cutoff"
        raise sheet.table.fault(text, advice=advice)


def find_tried(rounds: Rounds) -> tuple[set[str], set[str]]:
    """The experts of the backtest, and those of the future."""
    is_future = np.zeros(len(rounds.y), bool) if rounds.is_future is None else rounds.is_future
    answers = answering(rounds.forecasts)
    names = np.array(rounds.experts, object)
    return set(names[answers[~is_future].any(axis=0)]), set(names[answers[is_future].any(axis=0)])


def compare_experts(tried: set[str], coming: set[str]) -> list[str]:
    """What the user should know of those who are only in the backtest, or only in the future."""
    if not coming:
        return []
    if tried.isdisjoint(coming):
        text = f"the future is forecast by {listed(sorted(coming))}, and the backtest"
        raise InputError(f"{text} by {listed(sorted(tried))}; name them alike")
    texts = []
    if absent := sorted(tried - coming):
        texts.append(f"The future lacks {listed(absent)}, so the others are combined.")
    if untried := sorted(coming - tried):
        texts.append(f"With no backtest, {listed(untried)} counted only where no other forecasts.")
    return texts


def only_where_alone(rounds: Rounds, untried: set[str], benchmarks: Mask | bool = False) -> Rounds:
    """These experts are heard only in the rounds that no other forecasts."""
    is_untried = np.isin(rounds.experts, list(untried)) & np.logical_not(benchmarks)
    if not is_untried.any():
        return rounds
    has_other = answering(rounds.forecasts)[:, ~(is_untried | benchmarks)].any(axis=1)
    forecasts = rounds.forecasts.copy()
    forecasts[np.ix_(has_other, is_untried)] = np.nan
    return replace(rounds, forecasts=forecasts)


def without_untried_experts(sheet: Sheet) -> Sheet:
    rounds = sheet.rounds
    if rounds.is_future is None:
        return sheet
    is_benchmark = are_benchmarks(rounds, sheet.request)
    tried, coming = (
        own - set(compress(rounds.experts, is_benchmark)) for own in find_tried(rounds)
    )
    sheet.table.notes += map(Note, compare_experts(tried, coming))
    if coming <= tried:
        return sheet
    rounds = only_where_alone(rounds, coming - tried, is_benchmark)
    is_kept = answering(rounds.forecasts).any(axis=0) | ~np.isin(rounds.experts, list(coming))
    experts = list(compress(rounds.experts, is_kept))
    kept = replace(rounds, forecasts=rounds.forecasts[:, is_kept], experts=experts)
    return replace(sheet, rounds=kept)


def note_awaited(table: Table, rounds: Rounds) -> None:
    """Rows with no truth yet are taken to look as far ahead as the others, which they may not."""
    is_known = ~np.isnan(rounds.y)
    if rounds.known_at is not None or rounds.is_future is not None or not is_known.any():
        return
    n_times = len(np.unique(rounds.time[rounds.time > rounds.time[is_known].max()]))
    if n_times > rounds.delay + 1:
        table.note(
            f"the last {n_times:,} times have no truth, and are corrected as if each were next.",
            advice="If they were all forecast at once, give them as {future}.",
        )


def just_after_all(rounds: Rounds) -> Moments:
    """A time by which the whole backtest has been forecast, and all its truths are known."""
    past = slice(None) if rounds.is_future is None else ~rounds.is_future
    last = rounds.time[past].max()
    if rounds.known_at is not None:
        last = rounds.known_at[~np.isnan(rounds.y)].max(initial=last)
    return just_after(last)


def with_future_at(rounds: Rounds, moment: Moments) -> Rounds:
    """A delay could outlast the backtest, so it becomes a time for each truth."""
    if rounds.is_future is None:
        return rounds
    time = np.where(rounds.is_future, moment, rounds.time)
    if rounds.known_at is not None:
        return replace(rounds, time=time)
    past = rounds.without_experts().take(np.flatnonzero(~rounds.is_future))
    known_at = time.copy()
    known_at[~rounds.is_future] = past.with_known_at(past.time.max()).known_at
    return replace(rounds, time=time, known_at=known_at, delay=0)
