"""The code in the README and the manual runs, and its commands give the documented results."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from commands import summary

import parimutuel

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "page", [it for it in PAGES if blocks(it, "python")], ids=lambda it: it.stem
)
def test_a_pages_python_runs(page, capsys):
    code = "\n".join(blocks(page, "python"))
    exec(compile(code, page, "exec"), {})
    plt.close("all")
    printed = capsys.readouterr().out
    assert printed or "print(" not in code
    assert not re.search(r"\bnan\b", printed)


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"::: parimutuel\.(\w+)", (ROOT / "docs/api.md").read_text())
    assert sorted(listed) == sorted(parimutuel.__all__)


@pytest.mark.parametrize(
    ("file", "mean", "at_most"),
    [
        ("electric_load_experts", 1560.2, 1431.4),
        ("regional_load_experts", 1773.6, 1056.9),
        ("trump_approval", 0.8414, 0.5321),
        ("solar_flares_c1", 0.4153, 0.385),
        ("spf_recession", 0.1193, 0.122),
        ("flusight_2023_24", 252.4, 242.0),
    ],
)
def test_the_commands_for_public_series(file, mean, at_most, shared, monkeypatch):
    lines = "".join(blocks(ROOT / "docs/forecast.md", "sh")).replace("\\\n", "").splitlines()
    (command,) = [line for line in lines if file in line]
    monkeypatch.chdir(shared / "data/forecasts")
    told = summary(command.removeprefix("parimutuel"))
    assert told["mean"]["score"] == pytest.approx(mean, rel=5e-4)
    assert told["combination"]["score"] <= at_most


def test_the_football_example(shared, monkeypatch, capsys):
    odds = shared / "data/forecasts/football_odds_england.csv.gz"
    monkeypatch.setattr(sys, "argv", ["football.py", str(odds)])
    runpy.run_path(str(ROOT / "examples/football.py"))
    scores = [float(it) for it in re.findall(r"Brier score ([\d.]+)", capsys.readouterr().out)]
    assert scores == pytest.approx([0.6197] * 2, abs=5e-4)


def test_the_joint_examples(shared, monkeypatch, capsys):
    scores = shared / "data/joint/football_scores.csv.gz"
    monkeypatch.setattr(sys, "argv", ["joint_football.py", str(scores)])
    for name in ("joint_football", "joint_specialists"):
        runpy.run_path(str(ROOT / f"examples/{name}.py"))
    printed = capsys.readouterr().out
    assert float(re.search(r"exact score: ([\d.]+)", printed)[1]) < 2.8742
    assert float(re.search(r"ten digits: ([\d.]+)", printed)[1]) > 0.95
