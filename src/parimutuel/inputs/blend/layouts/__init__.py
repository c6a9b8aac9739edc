"""Ways of keeping several models' predictions in one source, a file each.

Each file has a function `split(given)`, which returns a source for each model by its name, or None
if the source is not laid out that way.
"""

import importlib
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from parimutuel.inputs.blend.model_files import by_name, find_model
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.targets.reading.schema import Schema


@dataclass
class Given:
    name: str
    source: Source
    role: str  # "oof" or "test"
    schema: Schema
    options: ReadOptions
    is_alone: bool  # Whether it is the only source, and not known to be one model's.

    @cached_property
    def table(self) -> Table:
        return read_table(self.source, [self.schema.id] if self.schema.id else [], self.options)


def split_models(
    sources: dict[str, Source],
    role: str,
    schema: Schema,
    options: ReadOptions,
    known: Sequence[str] = (),
) -> dict[str, Source]:
    """`known` names the models, if that has been settled."""
    found = []
    for name, source in sources.items():
        is_alone = len(sources) == 1 and find_model(name, known) is None
        found += _split(Given(name, source, role, schema, options, is_alone))
    return by_name(found)


def _split(given: Given) -> list[tuple[str, Source]]:
    """A part may hold several models itself, as an array in an .npz may."""
    parts = _split_once(given)
    if parts is None:
        return [(given.name, given.source)]
    is_alone = given.is_alone and len(parts) == 1
    found = []
    for name, source in parts.items():
        found += _split(replace(given, name=name, source=source, is_alone=is_alone))
    return found


def _split_once(given: Given) -> dict[str, Source] | None:
    for module in pkgutil.iter_modules(__path__):
        layout = importlib.import_module(f"{__name__}.{module.name}")
        parts = layout.split(given)
        if parts is not None:
            return parts
    return None
