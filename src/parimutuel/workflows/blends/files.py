"""The tables that a blend is given."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from parimutuel.core.errors import InputError, Note
from parimutuel.inputs.blend.fold_files import join_folds
from parimutuel.inputs.blend.folders import note_unsearched
from parimutuel.inputs.blend.model_files import (
    Found,
    as_paths,
    find_model,
    find_tables,
    matching_tables,
    without_bystanders,
)
from parimutuel.inputs.blend.namesakes import settle
from parimutuel.inputs.blend.sample import Sample
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source


@dataclass(frozen=True)
class Files:
    models: dict[str, Source]
    tests: dict[str, Source]
    own_truth: Source | None  # If it is not to be found in a model's table.
    sample: Sample | None
    may_hold_strays: bool  # Not if the user has named each model.
    only_within: list[str]  # The patterns of `only`, if they are for models within the tables.
    passed_over: list[str]  # The models whose files those patterns did not match.
    sources: list[Source]  # As found, before any folds are joined. None may be overwritten.
    notes: list[Note]

    @classmethod
    def find(
        cls,
        held_out: object,
        test: object,
        truth: Source | None,
        sample: Sample | None,
        id_name: str | None,
        only: list[str],
        reading: ReadOptions,
    ) -> "Files":
        others = [sample.table.source.path if sample else None]
        paths = as_paths(held_out, "oof")
        models = find_tables(paths or held_out, "oof", others)
        # An archive may hold the test predictions as well.
        if truth and not truth.name.lower().endswith(".npz"):
            others.append(truth.path)
        tests = find_tables(test, "test", others)
        if not models:
            raise InputError("there is no table of held-out predictions")
        if test is not None and not tests:
            raise InputError("there is no table of test predictions", advice="see {test}")

        chosen = matching_tables(only, models)
        notes: list[Note] = []
        passed_over: list[str] = []
        if chosen:
            all_names = [name for name, _ in [*models, *tests]]
            models = chosen
            tests = _of_these(tests, [name for name, _ in chosen])
            passed_over = _unlike(all_names, [name for name, _ in [*models, *tests]])
        else:
            notes = note_unsearched(paths or [], [own.path for _, own in models if own.path])
            models, tests, of_bystanders = without_bystanders(models, tests)
            notes += of_bystanders
        given = [truth, sample.table.source if sample else None]
        sources = [*filter(None, given), *(source for _, source in [*models, *tests])]
        join = partial(join_folds, id_names=_id_names(id_name, sample), options=reading)
        settled_models, model_notes = settle(models, "oof", join)
        settled_tests, test_notes = settle(tests, "test", join)
        return cls(
            settled_models,
            settled_tests,
            truth,
            sample,
            may_hold_strays=not chosen and not isinstance(held_out, Mapping),
            only_within=[] if chosen else only,
            passed_over=passed_over,
            sources=sources,
            notes=notes + model_notes + test_notes,
        )


def find_new(
    test: object,
    names: Collection[str],
    others: Iterable[Path | None],
    sample: Sample | None,
    id_name: str | None,
    reading: ReadOptions,
) -> tuple[dict[str, Source], list[Source]]:
    """The test tables for a saved blend of these models; and the files that they are from."""
    found = find_tables(test, "test", others, names)
    join = partial(join_folds, id_names=_id_names(id_name, sample), options=reading)
    return settle(found, "test", join)[0], [source for _, source in found]


def _id_names(id_name: str | None, sample: Sample | None) -> list[str]:
    return [name for name in (id_name, sample.id if sample else None) if name]


def _of_these(tests: Found, models: list[str]) -> Found:
    """Or all, if none is named for them, since one table may hold several."""
    names = list(dict.fromkeys(models))
    return [(name, source) for name, source in tests if find_model(name, names)] or tests


def _unlike(names: list[str], others: list[str]) -> list[str]:
    """Each of the names that is not the same model as one of the others, once."""
    kept = list(dict.fromkeys(others))
    found: list[str] = []
    for name in names:
        if not find_model(name, kept) and not find_model(name, found):
            found.append(name)
    return found
