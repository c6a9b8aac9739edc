"""Figures on public series of forecasts."""

import numpy as np
import pandas as pd
import pytest
from experts.tables import ONE_WORKER

from parimutuel import Aggregator, forecast, oracle

pytestmark = ONE_WORKER


def read(shared, name):
    table = pd.read_csv(shared / "data" / "forecasts" / f"{name}.csv")
    return table.drop(columns=["date", "y", "rte_dayahead"], errors="ignore"), table["y"]


@pytest.mark.parametrize(
    ("name", "operas_default", "operas_best"),
    [
        ("electric_load_experts", 1457.4762, 1431.4),
        ("regional_load_experts", 1056.9463, 1056.9),
        ("trump_approval", 0.6257, 0.5321),
    ],
)
def test_mlpol_matches_opera_and_auto_beats_it(shared, name, operas_default, operas_best):
    forecasts, y = read(shared, name)
    mlpol, auto = (Aggregator(rule=it).run(forecasts, y) for it in ("mlpol", "auto"))
    assert np.sqrt(mlpol.loss) == pytest.approx(operas_default, abs=5e-5)
    assert np.sqrt(np.mean((auto.forecasts - y) ** 2)) <= operas_best
    assert auto.regret <= auto.bound


@pytest.mark.parametrize(
    ("rule", "figures"),
    [
        ("adahedge", [1461, 1179, 0.623, 0.1213]),
        ("fixed-share", [1445, 1389, 0.575, 0.1217]),
        ("mlpol", [1457, 1057, 0.626, 0.1198]),
        ("boa", [1455, 1228, 0.629, 0.1200]),
    ],
)
def test_the_other_rules_give_their_known_figures(shared, rule, figures):
    names = ["electric_load_experts", "regional_load_experts", "trump_approval", "solar_flares_c1"]
    losses = [Aggregator(rule=rule).run(*read(shared, name)).loss for name in names]
    assert [*np.sqrt(losses[:3]), losses[3]] == pytest.approx(figures, rel=1e-3)


def test_the_oracles_of_operas_worked_example(shared):
    forecasts, y = read(shared, "electric_load_experts")
    assert np.sqrt(oracle(forecasts, y, kind="expert").loss) == pytest.approx(1479.8, abs=0.05)
    assert np.sqrt(oracle(forecasts, y).loss) == pytest.approx(1442.43, abs=0.005)
    assert oracle(forecasts, y).weights == pytest.approx([0.719, 0.201, 0.0799], abs=1e-3)


def test_solar_flares(shared):
    forecasts, y = read(shared, "solar_flares_c1")
    auto, market = (Aggregator(rule=it, loss="log").run(forecasts, y) for it in ("auto", "market"))
    assert auto.loss <= 0.385
    assert market.loss == pytest.approx(0.382, abs=1e-3)


def test_bookmakers_who_come_and_go(shared):
    table = pd.read_csv(shared / "data" / "forecasts" / "football_odds_england.csv.gz")
    beliefs = 1 / table.filter(regex="_[HDA]$").to_numpy().reshape(len(table), 13, 3)
    beliefs /= beliefs.sum(axis=2, keepdims=True)
    run = Aggregator(rule="aggregating", loss="brier", classes=list("HDA")).run(
        beliefs, table["result"]
    )
    hits = table["result"].to_numpy(str)[:, None] == list("HDA")
    ours, theirs = ((run.forecasts - hits) ** 2).sum(1), ((beliefs - hits[:, None]) ** 2).sum(2)
    regrets = np.nancumsum(ours[:, None] - theirs, axis=0)
    assert regrets.max() == pytest.approx(1.33, abs=0.005)
    assert run.regret == pytest.approx(regrets[-1].max())
    assert run.bound == pytest.approx(np.log(13))


def test_daily_sales_keep_their_zeros_and_crossed_quantiles_are_named(shared):
    result = forecast(shared / "data" / "plans" / "m5_backtest.csv")
    assert [it["coverage"] for it in result.summary["intervals"]] == pytest.approx(
        [0.8, 0.9], abs=0.05
    )
    assert any("cross in 1,554 forecasts" in note for note in result.summary["notes"])
