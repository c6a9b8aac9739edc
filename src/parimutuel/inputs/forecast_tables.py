"""All that `forecast` is given, read as one: tables, their truth and the future; or a hub."""

from dataclasses import replace

import numpy as np

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.experts import is_in_table
from parimutuel.inputs.forecast.future import as_future, with_backtests_names
from parimutuel.inputs.forecast.joining import file_names, join
from parimutuel.inputs.forecast.panel import Panel, settle
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.sheet import Sheet
from parimutuel.inputs.forecast.truths import add_truths
from parimutuel.inputs.forecast_layouts import Bundle, Given, read_folder, read_table_layout
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.targets.kinds.number import Number


def read_forecasts(sources: list[Source], request: Request, options: ReadOptions) -> Panel | Bundle:
    for source in sources:
        if found := read_folder(Given(source, request, options)):
            if len(sources) > 1 or request.futures:
                raise source.fault("a hub's folder is combined alone, with no other forecasts")
            return found
    return settle(read_tables(sources, request, options))


def read_tables(sources: list[Source], request: Request, options: ReadOptions) -> Sheet:
    if len(sources) > 1 or request.truth:
        request = replace(request, truth_is_apart=True)
    tables = [Given(source, request, options) for source in sources]
    futures = [
        Given(source, replace(request, is_future=True), options) for source in request.futures
    ]
    if len(tables) + len(futures) > 1:
        _share_out_names(tables, futures)
    sheets = [read_table_layout(given) for given in tables]
    backtest = join(_with_undated_as_future(sheets))
    if request.truth:
        backtest = add_truths(backtest, read_table(request.truth, [], options))
    elif len(sheets) > 1 and not any(map(_has_truth_column, tables, sheets)):
        text = f"none of {listed([source.title for source in sources])} has the truth"
        raise InputError(text, advice="name its column with {target}, or its table with {truth}")
    if not futures:
        return backtest
    if backtest.rounds.is_future is not None:
        backtest.table.note("left out its own future rounds, since the future is given apart.")
        backtest = backtest.take(np.flatnonzero(~backtest.rounds.is_future))
    coming = _read_futures(futures, backtest, file_names(sheets))
    has_times = all(sheet.index[0].name == backtest.index[0].name for sheet in coming)
    return replace(join([backtest, join(coming)]), future_has_times=has_times)


def _read_futures(futures: list[Given], backtest: Sheet, files: list[str]) -> list[Sheet]:
    """`files` names the backtest's tables. A future's is the one in its name, or in its place."""
    sheets = []
    for k, given in enumerate(futures):
        within = [file for file in files if file in given.source.stem]
        in_place = files[k] if len(files) == len(futures) else None
        sheet = as_future(_read_future(given, backtest), backtest)
        sheets.append(with_backtests_names(sheet, backtest, max(within, key=len, default=in_place)))
    are_points = all(isinstance(sheet.rounds.target, Number) for sheet in sheets)
    if backtest.rounds.target.levels and are_points:
        advice = "to combine the points alone, pass {loss:square}, and {interval} for intervals"
        text = "it has only points, and the backtest has quantiles"
        raise sheets[0].table.fault(text, advice=advice)
    return sheets


def _share_out_names(tables: list[Given], futures: list[Given]) -> None:
    """An option may name what only some of the tables have."""
    request = tables[0].request
    for option, names in (("ignore", request.ignored), ("only", request.only)):
        for name in names:
            if not any(is_in_table(name, given.table, request) for given in tables + futures):
                text = f"no table has a column or an expert called {name!r}"
                raise InputError(text, advice=f"see {{{option}}}")
    if request.expert and not any(given.table.match(request.expert) for given in tables + futures):
        tables[0].table.find(request.expert, "expert")  # Raises, and lists the columns.
    for given in tables + futures:
        own = given.request
        table = given.table
        only = [name for name in own.only if is_in_table(name, table, own)]
        if own.only and not only:
            only = [name for name in own.benchmarks if is_in_table(name, table, own)]
        if own.only and not only:
            raise table.fault("", advice="{only} leaves none of its experts")
        is_long = own.expert and table.match(own.expert)
        given.request = replace(
            own,
            ignored=[name for name in own.ignored if is_in_table(name, table, own)],
            only=only,
            expert=own.expert if is_long else None,
            level_column=own.level_column if is_long else None,
            has_other_tables=True,
        )


def _has_truth_column(given: Given, sheet: Sheet) -> bool:
    return bool(given.table.match(sheet.request.target)) or not np.isnan(sheet.rounds.y).all()


def _with_undated_as_future(sheets: list[Sheet]) -> list[Sheet]:
    """Beside a backtest with cutoffs, a frame with none can only hold the coming forecasts."""
    dated = [sheet for sheet in sheets if sheet.request.date]
    undated = [sheet for sheet in sheets if not sheet.request.date]
    if not dated or not undated:
        return sheets
    last = dated[0].rounds.date.max()
    for sheet in undated:
        time = sheet.rounds.time
        is_later = time.dtype.kind == last.dtype.kind and time.min() > last
        if not is_later or not np.isnan(sheet.rounds.y).all():
            text = f"it has no {dated[0].request.time!r}, as {dated[0].table.source.title} has"
            advice = "add one; or if it holds the coming forecasts, give it as {future}"
            raise sheet.table.fault(text, advice=advice)
    return dated + [as_future(sheet, dated[0]) for sheet in undated]


def _read_future(given: Given, backtest: Sheet) -> Sheet:
    """It need not say when its forecasts are made, or when their truths will be known."""
    table = given.table
    request = given.request
    date = backtest.request.date
    if request.known_at and not table.match(request.known_at):
        request = replace(request, known_at=None)
    if not table.match(backtest.request.time):
        dates = date or request.known_at
        if dates and table.match(dates):
            request = replace(request, time=dates, known_at=None)
    if isinstance(backtest.rounds.target, Number) and not request.kinds:
        request = replace(request, loss="square")  # Any intervals were never tested.
    given.request = request
    return replace(read_table_layout(given), caveat=None)
