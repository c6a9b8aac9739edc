"""What holds for every command: a quick start, whole files, and names that stay text."""

import base64
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from commands import predictions, read, refusal, run, wide_table
from reports import charts_of

import parimutuel

pytestmark = pytest.mark.usefixtures("folder")

FORECAST = "forecast t.csv --target y --time date"
AWKWARD = ["<script>x</script>", r"$\frac$ [bold]", "_\x1b[31m"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "parimutuel", "forecast", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--known-at" in done.stdout
    assert "typer" in done.stderr
    assert not re.search(r"\b(numpy|numba|pandas|sklearn)\b", done.stderr)
    if not version("typer").startswith("0.18."):  # That one imports rich for any help.
        assert not re.search(r"\brich\b", done.stderr)


def test_help_lists_every_rule():
    from parimutuel.experts.rules import RULES

    words = re.findall(r"[\w-]+", re.sub(r"-\n\s+", "-", run("forecast --help")))
    assert set(RULES) <= set(words)


def test_a_fault_is_one_line_and_a_failing_status():
    command = [sys.executable, "-m", "parimutuel", *FORECAST.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "Error: t.csv: no such file\n")


def test_every_public_name_can_be_imported():
    for name in parimutuel.__all__:
        assert getattr(parimutuel, name).__name__ == name


@pytest.mark.parametrize("option", ["--out", "--report"])
def test_no_input_is_overwritten(option):
    wide_table().to_csv("t.csv", index=False)
    Path("link.csv").symlink_to("t.csv")
    assert "it is also an input" in refusal(f"{FORECAST} {option} link.csv")
    assert read("t.csv").equals(wide_table())


def test_an_interrupted_write_leaves_the_old_file(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    wide_table().to_csv("t.csv", index=False)
    Path("o.csv").write_text("old")
    monkeypatch.setattr("pyarrow.csv.write_csv", interrupt)
    with pytest.raises(SystemExit, match="130"):
        run(f"{FORECAST} --out o.csv")
    assert sorted(path.name for path in folder.iterdir()) == ["o.csv", "t.csv"]
    assert Path("o.csv").read_text() == "old"


def texts_of_figures(page):
    drawings = [base64.b64decode(it) for it in re.findall(r'base64,([^"]+)"', page)]
    return ["|".join(ElementTree.fromstring(it).itertext()) for it in drawings]


def test_names_stay_text_on_the_terminal_and_in_the_report():
    wide_table().set_axis(["date", *AWKWARD, "y"], axis=1).to_csv("t.csv", index=False)
    printed, page = run(f"{FORECAST} --report r.html"), Path("r.html").read_text()
    assert AWKWARD[1] in printed
    assert r"_\x1b[31m" in printed
    assert page.count("<script") == 1  # The charts' own.
    assert AWKWARD[0] not in page
    assert "&lt;script&gt;x" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    forecast, weights, regret = [chart.lines for chart in charts_of(page)]
    assert "truth" in forecast
    assert "bound" in regret
    assert AWKWARD[0] in weights
    assert AWKWARD[1] in weights
    assert r"_\x1b[31m" in weights


def test_the_report_of_a_market_has_its_four_figures():
    y = np.arange(90) % 3
    for seed, name in enumerate(["$a$", "b&c"]):
        predictions(y, 2, seed).set_axis(["id", 0, 1, 2], axis=1).to_csv(f"{name}.csv", index=False)
    pd.DataFrame({"id": predictions(y, 0, 0).id, "y": y}).to_csv("truth.csv", index=False)
    run("blend $a$.csv b&c.csv --truth truth.csv --id id --target y --report r.html")
    page = Path("r.html").read_text()
    comparison, wealth, agreement = texts_of_figures(page)
    assert all("$a$" in it and "b&c" in it for it in (comparison, wealth, agreement))
    (reliability,) = charts_of(page)
    assert set(reliability.lines) == {"market", "mean"}


def test_formulas_are_escaped_and_reported_but_numbers_are_not():
    places = ["-1", "=1+1", "@x"]
    pd.concat([wide_table(3).assign(place=it) for it in places]).to_csv("t.csv", index=False)
    assert "put ' before 6 cells" in run(f"{FORECAST} --key place --out o.csv")
    assert list(read("o.csv").place[:3]) == ["-1", "'=1+1", "'@x"]
    run(f"{FORECAST} --key place --out o.parquet")
    assert list(pd.read_parquet("o.parquet").place[:3]) == places
