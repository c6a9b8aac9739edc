"""The ceilings that a hub sets for its counts, in `hub-config/validations.yml`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from parimutuel.core.errors import InputError

VALIDATIONS = "hub-config/validations.yml"
_CHECK = "opt_check_tbl_counts_lt_popn"
_QUOTED = re.compile(r"""(["'])(.*?)\1""")


class PopulationCheck(NamedTuple):
    path: str  # Of the table, within the hub's folder.
    location_column: str
    population_column: str
    targets: set[str] | None  # The cells that its target keys list; None for every target.

    def covers(self, target_keys: dict[str, str]) -> bool:
        return self.targets is None or self.targets >= set(target_keys.values())


def read_population_checks(data: bytes, folder: Path) -> Iterator[PopulationCheck]:
    """Those for every round. The file may hold R, which is searched for texts and never run."""
    try:
        # This loader makes only texts, lists and mappings, whatever the tags say.
        content = yaml.load(data, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        text = f"the file is not YAML: {' '.join(str(error).split())}"
        raise InputError(text, source=str(folder / VALIDATIONS)) from None
    checks = _part(_part(content, "default"), "validate_model_data")
    for name in checks:
        if _part(checks, name).get("fn") == _CHECK:
            arguments = _part(checks[name], "args")
            yield PopulationCheck(
                path=str(arguments.get("popn_file_path", "auxiliary-data/locations.csv")),
                location_column=str(arguments.get("location_col", "location")),
                population_column=str(arguments.get("popn_col", "population")),
                targets=_texts_in(arguments.get("targets")),
            )


def _part(content: object, name: str) -> dict[str, object]:
    part = content.get(name) if isinstance(content, dict) else None
    return part if isinstance(part, dict) else {}


def _texts_in(targets: object) -> set[str] | None:
    """Both R and Python write a text between quotes, so this reads a call or a mapping."""
    return {text for _, text in _QUOTED.findall(str(targets))} or None
