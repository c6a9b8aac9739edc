"""Each example runs, and prints figures that bear out what it says."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
PERCENTAGE = r"([\d.]+)%"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Returns what an example prints, having checked its guarantees and the files it leaves."""

    def run(name, *arguments, plots=False):
        script = EXAMPLES / f"online_{name}.py"
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [str(script), *map(str, arguments)])
        runpy.run_path(str(script), run_name="__main__")
        assert [it.name for it in tmp_path.iterdir()] == [f"{script.stem}.png"] * plots
        printed = capsys.readouterr().out
        for loss, bound in re.findall(r"([\d.]+), guaranteed at most ([\d.]+)", printed):
            assert float(loss) <= float(bound)
        return printed

    yield run
    plt.close("all")


def figures(pattern, printed):
    return [float(it) for it in re.findall(pattern, printed)]


def test_ridge(run):
    assert "guaranteed" in run("ridge", plots=True)


def test_gradient(run):
    printed = run("gradient")
    for pattern in (PERCENTAGE, r"mean squared error ([\d.]+)"):
        small, default, large = figures(pattern, printed)
        assert default < min(small, large)


def test_ranker(run):
    assert figures(PERCENTAGE, run("ranker"))[0] > 65


def test_to_batch(run):
    last, average, selected, promised = figures(PERCENTAGE, run("to_batch", plots=True))
    assert average < last
    assert selected < promised


def test_p_norm(run):
    p_2, p_4, p_8 = figures(PERCENTAGE + " mistakes", run("p_norm", plots=True))
    assert p_2 > p_4 > p_8


def test_multikernel(run):
    equal, learnt = figures(PERCENTAGE, run("multikernel", plots=True))
    assert learnt < equal


def test_multitask(run):
    independent, learnt, linked = figures(PERCENTAGE, run("multitask", plots=True))
    assert linked < min(independent, learnt)


def test_spam(run, shared):
    printed = run("spam", shared / "data/multitask/ecml2006_spam_b.svmlight.gz")
    independent, alike, learnt = figures(PERCENTAGE + " in a new inbox", printed)
    assert max(alike, learnt) < independent


def test_spam_asks_for_its_data(run):
    with pytest.raises(SystemExit, match="Give the path"):
        run("spam")


def test_hierarchy(run):
    printed = run("hierarchy")
    assert max(figures(r"test H-loss ([\d.]+)", printed)) < 0.1
    top_down, bayes = figures(PERCENTAGE, printed)
    assert 0 < top_down < bayes
