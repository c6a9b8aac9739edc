"""The tables of test predictions, paired with their models."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from parimutuel.core.errors import InputError, Note
from parimutuel.evaluation.suspects import Profile
from parimutuel.inputs.blend.layouts import split_models
from parimutuel.inputs.blend.lineup import Lineup, line_up_tests
from parimutuel.inputs.blend.log_scales import is_undone_already, look_like_logarithms
from parimutuel.inputs.blend.model_files import find_model
from parimutuel.inputs.blend.pairing import pair
from parimutuel.inputs.blend.repeats import with_rows_first
from parimutuel.inputs.blend.sample import Sample
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.arrays import has_named_columns
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.targets.reading.affixes import says_predictions
from parimutuel.targets.reading.scales import SCALES
from parimutuel.targets.reading.schema import Reading, Schema


@dataclass(frozen=True)
class NewTables:
    paired: dict[str, Source]
    unpaired: list[str]  # The files that are named for no model.
    schema: Schema  # With the id that these tables have.
    sample: Sample | None
    options: ReadOptions
    notes: list[Note]
    keep_wild: bool

    @classmethod
    def pair(
        cls,
        given: dict[str, Source],
        names: list[str],
        left_out: list[str],
        schema: Schema,
        sample: Sample | None,
        options: ReadOptions,
        *,
        keep_wild: bool,
    ) -> "NewTables":
        models = [*names, *left_out]
        schema = _with_own_id(schema, given, models, sample, options)
        found = _split(given, names, models, schema, options)
        wanted = {name: found[name] for name in found if find_model(name, models) not in left_out}
        paired, notes = pair(wanted, names)
        if sample and sample.may_be_excerpt:
            sample = _completed(sample, list(paired.values()), schema, options)
            notes += sample.notes
        unpaired = [wanted[name].name for name in wanted if not find_model(name, names)]
        return cls(paired, unpaired, schema, sample, options, notes, keep_wild)

    def line_up(
        self,
        models: list[str],
        names: list[str],
        readings: dict[str, Reading],
        held_out: Profile | None,
    ) -> Lineup:
        """The tables of these `models`, in a stack that has a place for each of `names`."""
        sources = {name: source for name, source in self.paired.items() if name in models}
        sample = self.sample
        rows = (sample.order, sample.id) if sample else None
        lineup = line_up_tests(sources, names, self.schema, self.options, readings, rows)
        if held_out is not None and not self.schema.target.is_bounded:
            for name in sources:
                form = readings.get(name, Reading()).form
                self._settle_scale(lineup, name, names.index(name), form, held_out)
        return lineup

    def _settle_scale(
        self, lineup: Lineup, name: str, model: int, form: str | None, held_out: Profile
    ) -> None:
        """`form` is that of the model's held-out predictions, which these need not share."""
        values = lineup.stack.of_model(model)
        source = self.paired[name]
        if form not in SCALES:
            if not self.keep_wild and look_like_logarithms(values, held_out.centiles(model)):
                text = "these look like logarithms, though the held-out predictions are not"
                advice = "save them on one scale; if they really are so small, pass {keep_wild}"
                raise source.fault(text, advice=advice)
        elif is_undone_already(values, form, held_out.high(model)):
            text = "these are not logarithms, though the held-out predictions are."
            lineup.notes.append(Note(text, source.name))
        else:
            lineup.undo_logarithm(name, model, form)


def _split(
    given: dict[str, Source],
    names: list[str],
    models: list[str],
    schema: Schema,
    options: ReadOptions,
) -> dict[str, Source]:
    """A source for each model in these tables. `models` has those that are left out as well."""

    def split(sources: dict[str, Source]) -> dict[str, Source]:
        return split_models(sources, "test", schema, options, models)

    spare = {name: source for name, source in given.items() if not find_model(name, models)}
    if set(names) <= {find_model(name, models) for name in given}:  # The rest need not be opened.
        return split({name: given[name] for name in given if name not in spare}) | spare
    if len(spare) > 1 and len(spare) == len(given):  # One of them may have all the models.
        holders = {}
        for name, source in given.items():
            with suppress(InputError):
                parts = split({name: source})
                if set(names) <= {find_model(part, models) for part in parts}:
                    holders[name] = parts
        if len(holders) == 1:
            ((holder, parts),) = holders.items()
            return parts | {name: source for name, source in spare.items() if name != holder}
    return split(given)


def _completed(sample: Sample, tests: list[Source], schema: Schema, options: ReadOptions) -> Sample:
    """An excerpt takes its rows from the longest test table that has ids.

    If none has, the contest's own `test.csv` may lie beside the sample.
    """
    id_names = [name for name in (sample.id, schema.id) if name]

    def completions(sources: list[Source]) -> Iterator[Sample]:
        for source in sources:
            table = read_table(with_rows_first(source, schema, options), id_names, options)
            id_name = next(filter(None, map(table.match, id_names)), None)
            if id_name or not sample.id:
                yield sample.beside(table, id_name)

    of_tests = completions(tests)
    first = next(of_tests, None)
    if first is not None:
        is_excerpt = first.order is not sample.order
        return max([first, *of_tests], key=lambda own: own.order.n_rows) if is_excerpt else first
    found = next(completions(sample.find_features()), sample)
    return replace(found, warnings=())


def _with_own_id(
    schema: Schema,
    given: dict[str, Source],
    names: list[str],
    sample: Sample | None,
    options: ReadOptions,
) -> Schema:
    """The test tables may have ids where the held-out ones have none, or call them otherwise."""
    sample_id = sample.id if sample else None
    if schema.id and sample_id in {None, schema.id}:
        return schema
    of_models = [source for name, source in given.items() if find_model(name, names)]
    of_predictions = [source for source in given.values() if says_predictions(source.stem)]
    first, *_ = *of_models, *of_predictions, *given.values()
    if not has_named_columns(first):
        return schema
    table = read_table(first, [name for name in (schema.id, sample_id) if name], options)
    if table.match(schema.id):
        return schema
    guesses = [table.match(sample_id or "")]
    if not schema.id:
        guesses += [
            name
            for name in table.names[:1]
            if is_id_name(name) and name not in [*names, *schema.ignored, *schema.target.outcomes]
        ]
    return replace(schema, id=next(filter(None, guesses), schema.id))
