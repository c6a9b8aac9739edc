"""Paths as they come on a command line."""

from collections.abc import Collection
from pathlib import Path

from parimutuel.inputs.blend.file_names import roles
from parimutuel.inputs.blend.model_files import Found, find_model


def is_last_output(out: Path | None, models: Found, tests: Found, saved: Collection[str]) -> bool:
    """Whether a file that was found in a folder is the last run's output, and no model's table.

    `saved` are the models of a saved blend.
    """
    own = [(name, source) for name, source in tests if source.path == out and source.is_found]
    if not own or len(tests) < 2:
        return False
    name, source = own[0]
    is_submission = source.title.lower() == "submission.csv"
    if is_submission and out is not None and out.parent.name != name:
        return True
    of_models = [other for other, table in models if table.path != out]
    known = list(dict.fromkeys([*saved, *of_models]))
    of_tests = list(dict.fromkeys(other for other, table in tests if table.path != out))
    # Models that lie within one table have no file of their name, so this may be one's.
    are_paired_by_name = any(find_model(other, known) for other in of_tests)
    has_twin = find_model(name, list(dict.fromkeys([*known, *of_tests]))) is not None
    return not has_twin and (are_paired_by_name or is_submission)


def find_expanded(arguments: list[Path], tests: list[Path]) -> list[int]:
    """The places of the arguments that a shell expanded from a pattern after `--test`."""
    test_files = [path for path in tests if path.is_file()]
    test_folders = {path.parent for path in test_files}
    role_of = roles([*(path for path in arguments if path.is_file()), *test_files])
    held_out_is_elsewhere = any(
        path.is_dir() or path.parent not in test_folders for path in arguments
    )

    def is_stray(place: int, path: Path) -> bool:
        if role_of.get(path) == "test":
            return True
        if path.is_dir():
            return path in arguments[:place]
        is_unmarked_file = path in role_of and role_of[path] is None
        return is_unmarked_file and held_out_is_elsewhere and path.parent in test_folders

    return [place for place, path in enumerate(arguments) if is_stray(place, path)]
