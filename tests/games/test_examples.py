"""The examples and the docs' code run, and bear out what they say."""

import re
import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.xdist_group("experts")

ROOT = Path(__file__).parents[2]


def test_learners_profit_from_a_habit(capsys):
    runpy.run_path(str(ROOT / "examples" / "games.py"))
    ahead = dict(re.findall(r"  ([\w-]+): ([\d.]+) ahead", capsys.readouterr().out))
    assert min(float(ahead["hedge"]), float(ahead["regret-matching"])) > float(ahead["equilibrium"])


def test_what_the_winners_gain_the_losers_pay(shared, monkeypatch):
    data = shared / "data" / "forecasts" / "solar_flares_c1.csv"
    monkeypatch.setattr(sys, "argv", ["wagering.py", str(data)])
    table = runpy.run_path(str(ROOT / "examples" / "wagering.py"))["table"]
    assert table["profit"].sum() == pytest.approx(0, abs=1e-9)
    assert table["profit"].idxmax() == table["weight"].idxmax() == table["Brier score"].idxmin()


@pytest.mark.parametrize("page", ["methods/rules", "learners/games", "learners/wagering"])
def test_the_code_in_the_docs_runs(page, capsys):
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.S
    )
    for block in blocks:
        exec(block, {})
    assert re.search(r"\d", printed := capsys.readouterr().out)
    assert "nan" not in printed
