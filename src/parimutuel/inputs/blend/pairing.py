"""Which test table goes with which model."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.inputs.blend.file_names import stem_of
from parimutuel.inputs.blend.model_files import by_name, find_model
from parimutuel.inputs.blend.namesakes import note_passed_over, preferred
from parimutuel.tables.source import Source
from parimutuel.targets.reading.affixes import without_affixes


def pair(tests: dict[str, Source], names: Sequence[str]) -> tuple[dict[str, Source], list[Note]]:
    """The test tables under their models' names."""
    is_only_pair = len(tests) == 1 and len(names) == 1
    paired = defaultdict(list)
    notes = []
    for name, source in tests.items():
        model = find_model(name, names)
        if model is None and is_only_pair and is_nameless(source):
            model = names[0]
        if model is not None:
            paired[model].append(source)
        elif (source.is_found or is_nameless(source)) and len(tests) > 1:
            notes.append(Note("left out, since it is named for no model.", source.name))
        else:
            raise source.fault(
                f"the table cannot be paired with a model: it would be {name!r}, "
                f"but the models are {listed(names, 20)}"
            )
    chosen = []
    passed_over = []
    for model, sources in paired.items():
        kept = preferred(sources)
        chosen += [(model, source) for source in kept]
        passed_over += [source.name for source in sources if source not in kept]
    return by_name(chosen), notes + note_passed_over(passed_over)


def is_nameless(source: Source) -> bool:
    """Whether it is called only the likes of `test.csv` or `submission.csv`."""
    return not without_affixes(stem_of(source.path or Path(source.name)))
