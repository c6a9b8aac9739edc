"""The quick selection cannot lapse unseen when a test is renamed or moved."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from selection import QUICK, SLOW


@pytest.mark.parametrize("file", QUICK)
def test_each_pattern_names_a_test(file):
    source = (Path(__file__).parent / file).read_text(encoding="utf-8")
    names = re.findall(r"^def (test_\w+)", source, re.MULTILINE)
    for pattern in QUICK[file]:
        without_parameters = re.split("[-?]", pattern)[0]  # A ? stands for their bracket.
        assert any(fnmatchcase(name, without_parameters) for name in names), pattern


def test_each_slow_package_has_a_quick_selection():
    """A cluster is no package: its code is the market's."""
    assert {file.split("/")[0] for file in QUICK} == SLOW - {"cluster"}
