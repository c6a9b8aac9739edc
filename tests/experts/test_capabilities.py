"""The table in the docs says what each rule takes, and the rest is refused with a reason."""

import re
from pathlib import Path

import pytest
from experts.tables import ONE_WORKER

from parimutuel import Aggregator
from parimutuel.experts.rules import RULES

pytestmark = ONE_WORKER

LOSSES = {it: {"loss": it} for it in ("square", "absolute", "percentage", "log", "brier")}
LOSSES |= {"pinball": {"loss": "pinball", "quantiles": 0.9}, "own": {"loss": lambda x, y: x - y}}
OPTIONS = dict.fromkeys(["learning_rate", "tax", "stake", "eta", "smoothing", "discount"], 0.25)
OPTIONS |= {"gradient": True, "randomized": True}


def read_table():
    page = (Path(__file__).parents[2] / "docs" / "methods" / "rules.md").read_text("utf-8")
    section = page.split("## What each rule takes")[1].split("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    cells = [[re.findall(r"[\w-]+", cell) for cell in row] for row in rows]
    return {rule: rest for (rule,), *rest in cells}


TABLE = read_table()


def losses_of(rule):
    return list(LOSSES) if TABLE[rule][0] == ["any"] else TABLE[rule][0]


def test_the_table_lists_every_rule():
    assert sorted(TABLE) == sorted(RULES)


@pytest.mark.parametrize("rule", TABLE)
def test_losses(rule):
    for loss, options in LOSSES.items():
        if loss in losses_of(rule):
            assert Aggregator(rule=rule, **options).rule == rule
        else:
            with pytest.raises(ValueError, match=rf"'{rule}' needs \w+.*cannot take the {loss}"):
                Aggregator(rule=rule, **options)


@pytest.mark.parametrize("rule", TABLE)
def test_options(rule):
    for name, value in OPTIONS.items():
        options = {"rule": rule, "loss": losses_of(rule)[0], name: value}
        if name in TABLE[rule][1]:
            assert getattr(Aggregator(**options), name) == value
        else:
            with pytest.raises(ValueError, match=rf"has no {name}; that is for \w+"):
                Aggregator(**options)


@pytest.mark.parametrize("rule", TABLE)
def test_joining_and_bounds(rule):
    loss, (_, _, joins, needs_bounds) = losses_of(rule)[0], TABLE[rule]
    aggregator = Aggregator(rule=rule, loss=loss)
    aggregator.update({"old": 0.3}, 1)
    if joins == ["yes"]:
        assert aggregator.predict({"new": 0.5}) == pytest.approx(0.5, abs=0.05)
    else:
        with pytest.raises(ValueError, match=r"'new' cannot join.*experts="):
            aggregator.predict({"new": 0.5})
    if needs_bounds == ["yes"]:
        with pytest.raises(ValueError, match="pass bounds"):
            aggregator.predict({"old": 7})
    elif loss == "square":
        assert aggregator.predict({"old": 7}) == 7
