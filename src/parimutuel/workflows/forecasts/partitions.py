"""Dealing a job's tables out to Dask's partitions, so that each series is whole in one."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa

from parimutuel.core.dask_parts import on_cluster
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast_layouts import Given, read_table_layout
from parimutuel.tables.header import fold
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source

_ROWS_A_PARTITION = 400_000  # A worker needs about a kilobyte for each, with ten experts.
_ROWS_TO_FIND_KEYS = 10_000
_PLACE = "__partition__"


class Partition(NamedTuple):
    """Its own rows of each table."""

    sources: list[Source]
    request: Request


def partition_by_series(sources: list[Source], request: Request, options: ReadOptions) -> list[Any]:
    """Each is a delayed `Partition`. A lone frame that is split by series already is not moved."""
    tables = [*sources, *request.futures, *filter(None, [request.truth])]
    frames = [_as_dask(source, options) for source in tables]
    (lengths,) = dask.compute(frames[0].map_partitions(len))
    first = frames[0].partitions[int(lengths.argmax())]
    keys = _find_keys(Source(sources[0].name, first.head(_ROWS_TO_FIND_KEYS)), request, options)
    keys = [key for key in keys if all(_columns([key], frame) for frame in frames)]
    if not keys:
        text = "a frame of this size is split by series, and its tables share no key"
        raise InputError(text, advice="see {key}")

    is_small_enough = lengths.max() <= 3 * _ROWS_A_PARTITION
    if len(frames) == 1 and is_small_enough and _is_split(frames[0], _columns(keys, frames[0])):
        pieces = [[own for own, n in zip(frames[0].to_delayed(), lengths, strict=True) if n]]
    else:
        n_series = len(frames[0][_columns(keys, frames[0])].drop_duplicates())
        # With many series in each, none is likely to be empty.
        n_partitions = max(min(int(lengths.sum()) // _ROWS_A_PARTITION, n_series // 20), 1)
        pieces = [
            _dealt(frame, _columns(keys, frame), n_partitions).to_delayed() for frame in frames
        ]
    names = [source.name for source in tables]
    make = partial(_partition, names, len(sources), _for_partitions(request))
    has_truth = request.truth is not None
    return [
        on_cluster(partial(make, has_truth, k), *own)
        for k, own in enumerate(zip(*pieces, strict=True), 1)
    ]


def _for_partitions(request: Request) -> Request:
    is_apart = request.truth is not None
    return replace(request, truth=None, futures=[], truth_is_apart=is_apart, is_partition=True)


def _as_dask(source: Source, options: ReadOptions) -> dd.DataFrame:
    frame = source.content
    if not source.is_dask:
        table = read_table(source, [], options)
        columns = pa.table({name: table.typed(name) for name in table.names})
        frame = dd.from_pandas(columns.to_pandas(), chunksize=_ROWS_A_PARTITION)
    is_in_index = frame.index.name is not None and frame.index.name not in frame.columns
    return frame.reset_index() if is_in_index else frame


def _find_keys(source: Source, request: Request, options: ReadOptions) -> list[str]:
    """As the table's layout gives them."""
    lenient = replace(
        request, ignored=[], only=[], benchmarks=[], truth_is_apart=True, has_other_tables=True
    )
    return request.keys or read_table_layout(Given(source, lenient, options)).rounds.key_names


def _columns(names: list[str], frame: dd.DataFrame) -> list[str]:
    """Whatever their case and spacing."""
    return [column for name in names for column in frame.columns if fold(str(column)) == fold(name)]


def _is_split(frame: dd.DataFrame, keys: list[str]) -> bool:
    in_each = frame[keys].map_partitions(pd.DataFrame.drop_duplicates).compute()
    return not in_each.duplicated().any()


def _dealt(frame: dd.DataFrame, keys: list[str], n_partitions: int) -> dd.DataFrame:
    """By the keys as text, which is the same in each table whatever their types."""
    places = frame[keys].map_partitions(_hash, meta=(_PLACE, "uint64"))
    dealt = frame.assign(**{_PLACE: places}).shuffle(_PLACE, True, n_partitions)
    return dealt.drop(columns=_PLACE)


def _hash(keys: pd.DataFrame) -> pd.Series:
    text = keys.astype(str).apply(lambda cells: cells.str.strip().str.removesuffix(".0"))
    return pd.util.hash_pandas_object(text.astype(object), index=False)


def _partition(
    names: list[str],
    n_sources: int,
    request: Request,
    has_truth: bool,
    number: int,
    *frames: pd.DataFrame,
) -> Partition:
    tables = [
        Source(f"{name}, partition {number}", frame.reset_index(drop=True))
        for name, frame in zip(names, frames, strict=True)
    ]
    truth = tables.pop() if has_truth else None
    truth = truth if truth and len(truth.content) else None
    sources, futures = (
        [table for table in own if len(table.content)]
        for own in (tables[:n_sources], tables[n_sources:])
    )
    return Partition(sources, replace(request, truth=truth, futures=futures))
