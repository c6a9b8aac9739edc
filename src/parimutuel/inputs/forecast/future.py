"""The coming forecasts, which are made after every truth of the backtest is known."""

from dataclasses import replace

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.core.arrays import Moments, answering
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.forecast.sheet import Sheet
from parimutuel.inputs.forecast.timing import just_after


def as_future(sheet: Sheet, backtest: Sheet) -> Sheet:
    """With its dates as the backtest counts them, and no truths."""
    rounds = sheet.rounds
    dates = rounds.time if rounds.dates is None else _filled(rounds.dates, rounds.time)
    if not backtest.request.date and not tells_dates_apart(backtest.rounds):
        dates = rounds.time if not tells_dates_apart(rounds) else dates
    if sheet.request.in_order:
        dates = dates + backtest.rounds.time.max()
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
    new = np.setdiff1d(rounds.series[future], np.flatnonzero(np.bincount(rounds.series[past])))
    if new.size:
        names = listed(["/".join(rounds.keys[series]) for series in new], 3)
        sheet.table.note(f"it has no backtest of {new.size:,} of the future's series: {names}.")
    order = np.append(past, future)
    return sheet if (np.diff(order) == 1).all() else sheet.take(order)


def without_untried_experts(sheet: Sheet) -> Sheet:
    """One with no backtest is heard only in the rounds that no other forecasts."""
    rounds = sheet.rounds
    if rounds.is_future is None:
        return sheet
    answers = answering(rounds.forecasts)
    is_tried = answers[~rounds.is_future].any(axis=0)
    is_coming = answers[rounds.is_future].any(axis=0)
    names = np.array(rounds.experts, object)
    is_used = ~np.isin(names, sheet.request.benchmarks)
    if not (is_tried & is_coming & is_used).any():
        text = f"the future is forecast by {listed(names[is_coming])}, and the backtest"
        raise sheet.table.fault(f"{text} by {listed(names[is_tried])}; name them alike")
    if (absent := names[is_tried & ~is_coming & is_used]).size:
        sheet.table.note(f"the future lacks {listed(absent)}, so the others are combined.")
    is_untried = is_coming & ~is_tried
    if not is_untried.any():
        return sheet
    has_tried = answers[:, is_tried & is_used].any(axis=1)
    forecasts = rounds.forecasts.copy()
    forecasts[np.ix_(has_tried, is_untried)] = np.nan
    n_alone = np.count_nonzero(answers[~has_tried][:, is_untried].any(axis=1))
    text = f"left out {listed(names[is_untried])}, with no backtest"
    if n_alone:
        text += f", but for {plural(n_alone, 'round')} that no other expert forecasts"
    sheet.table.note(f"{text}.")
    is_kept = ~is_untried | answering(forecasts).any(axis=0)
    rounds = replace(rounds, forecasts=forecasts[:, is_kept], experts=list(names[is_kept]))
    return replace(sheet, rounds=rounds)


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
