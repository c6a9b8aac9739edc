"""What `record.py` wrote for each release, as parameters for tests."""

import json
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/signatures.json"))


def entries(topic, marks=lambda name: (), only=lambda name: True):
    """Parametrise by `saved`, a release's folder of saved files, and an entry's name and value."""
    found = [
        pytest.param(folder / "saved", name, value, id=f"{folder.name}-{name}", marks=marks(name))
        for folder in RELEASES
        for name, value in json.loads((folder / f"{topic}.json").read_text()).items()
        if only(name)
    ]
    assert found
    return pytest.mark.parametrize(("saved", "name", "released"), found)
