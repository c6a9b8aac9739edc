"""The columns that Nixtla's libraries, AutoGluon and modeltime write."""

import numpy as np
import pandas as pd
import plans
import pytest
from numpy.testing import assert_allclose
from plans import INDEX, MODELS, has_note

from parimutuel import InputError, forecast
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.reading.schema import Schema

pytestmark = pytest.mark.usefixtures("folder")

SERIES, _ = plans.sales(n_items=2, n_shops=2)
TESTED = plans.backtest(SERIES)
BARE = TESTED.drop(columns=MODELS)


def numbers(table, **options):
    return forecast(table, **options).predictions.select_dtypes("float")


@pytest.mark.parametrize("ending", ["_ql0.9", "_ql0.8999999761581421", "_q0.9_d1.0", "-q-90"])
def test_a_one_sided_quantile_is_never_a_point_forecast(ending):
    upper = {f"NHITS{ending}": 1.2 * TESTED.ETS, f"LSTM{ending}": 1.3 * TESTED.Theta}
    alone = forecast(BARE.assign(**upper))
    assert (alone.summary["loss"], list(alone.predictions)[2]) == ("pinball", "q0.9")
    mixed = TESTED.assign(**upper)
    assert numbers(mixed).equals(numbers(TESTED))
    assert_allclose(numbers(mixed, quantile=0.9), alone.predictions[["q0.9"]])
    assert_allclose(numbers(mixed, metric="pinball@0.9"), alone.predictions[["q0.9"]])


def test_lone_quantiles_of_different_levels_cannot_be_combined():
    with pytest.raises(InputError, match="only quantiles"):
        forecast(BARE.assign(**{"A_ql0.1": TESTED.ETS, "B_ql0.9": TESTED.Theta}))


@pytest.mark.parametrize("ending", ["loc", "scale", "df", "total_count", "lambda-2", "mu-1"])
def test_a_distributions_parameters_are_no_experts(ending):
    assert numbers(TESTED.assign(**{f"ETS-{ending}": TESTED.ETS + 1})).equals(numbers(TESTED))


@pytest.mark.parametrize(
    ("percents", "levels"),
    [([2, 50, 97], [0.025, 0.5, 0.975]), ([2, 50, 98], [0.02, 0.5, 0.98]), ([3, 97], [0.03, 0.97])],
)
def test_timegpt_cuts_its_percentiles_short(percents, levels):
    columns = {f"TimeGPT-q-{percent}": TESTED.ETS + percent - 50 for percent in percents}
    written = list(numbers(BARE.assign(**columns)))
    assert written[1:] == [f"q{level}" for level in levels]


def test_a_median_is_no_mean():
    table = TESTED.assign(**{"ETS-median": TESTED.ETS - 1})
    assert numbers(table, loss="square").equals(numbers(TESTED))
    assert "ETS-median" in forecast(table, loss="absolute").summary["experts"]


def test_mlforecasts_h_gives_the_cutoff():
    tested = plans.backtest(SERIES, horizon=3, n_cutoffs=30, step=1)
    fitted = tested.assign(h=(tested.ds - tested.cutoff).dt.days)
    expected = forecast(tested).predictions
    for table in (fitted, fitted.drop(columns="cutoff")):
        found = forecast(table).predictions
        assert_allclose(found.forecast, expected.forecast)
        assert (found.cutoff == expected.cutoff).all()


def test_levels_lose_the_noise_of_their_arithmetic():
    long = TESTED.melt(list(BARE), var_name="model")
    clean = pd.concat([long.assign(level=it, value=long.value + 9 * it) for it in (0.3, 0.6)])
    noisy = clean.assign(level=np.where(clean.model == "ETS", clean.level + 1e-16, clean.level))
    options = {"expert": "model", "quantile": "level"}
    assert numbers(noisy, **options).equals(numbers(clean, **options))
    wide = clean.pivot(index=[*BARE, "model"], columns="level", values="value")
    wide.columns = ["0.30000000000000004", "0.6000000000000001"]
    assert list(numbers(wide.reset_index(), expert="model")) == ["0.3", "0.6"]


def autogluon(model):
    names = {"unique_id": "item_id", "ds": "timestamp", "y": "target"}
    quantiles = {f"{level}": TESTED[model] * (level + 0.5) for level in (0.1, 0.5, 0.9)}
    return BARE.rename(columns=names).assign(mean=1.01 * TESTED[model], **quantiles)


def test_autogluons_mean_is_its_point_forecast_and_no_quantile():
    long = pd.concat([autogluon(model).assign(model=model) for model in MODELS])
    expected = numbers(plans.with_intervals(TESTED, share=0.4))
    assert_allclose(numbers(long), expected)
    points = TESTED.assign(**{model: 1.01 * TESTED[model] for model in MODELS})
    assert_allclose(numbers(long, loss="square"), numbers(points))
    for model in MODELS:
        autogluon(model).set_index(["item_id", "timestamp"]).to_csv(f"{model}.csv")
    files = [f"{model}.csv" for model in MODELS]
    assert list(forecast(files).summary["experts"]) == MODELS
    assert_allclose(numbers(files), expected)
    coming = autogluon("ETS").tail(5).drop(columns=["cutoff", "target"])
    coming["timestamp"] += pd.Timedelta(days=5)
    assert len(forecast(autogluon("ETS"), future=coming).predictions) == 5


@pytest.mark.parametrize(
    ("target", "expected"), [(Quantiles.at([0.1, 0.9]), [[1, 3]]), (Number(), [2.5])]
)
def test_an_upload_may_have_a_mean_beside_its_quantiles(target, expected):
    upload = Source("entry.csv", b"id,mean,0.1,0.9\na,2.5,1,3\n")
    table = read_table(upload, [], ReadOptions(is_upload=True))
    assert target.read_entry(table, Schema(target, "id", "y")).values.tolist() == expected


def modeltime(forecasts, actuals):
    lines = forecasts.melt(INDEX, MODELS, ".model_desc", ".value")
    lines.insert(0, ".model_id", lines[".model_desc"].map(MODELS.index) + 1)
    lines = lines.assign(**{".key": "prediction", ".conf_lo": 0.0, ".conf_hi": 999.0})
    actuals = actuals.rename(columns={"y": ".value"})
    actuals = actuals.assign(**{".model_desc": "ACTUAL", ".key": "actual"})
    return pd.concat([actuals, lines]).rename(columns={"ds": ".index", "unique_id": "id"})


def test_modeltimes_actual_lines_are_the_truth_of_a_holdout():
    holdout, future = plans.forecasts_from(SERIES, 70, 20), plans.future(SERIES)
    modeltime(holdout, plans.history(SERIES)).to_csv("test.csv", index=False, na_rep="NA")
    refit = modeltime(future, plans.history(SERIES)).replace("ETS", "UPDATE: ETS(M,N,N)")
    refit.to_csv("refit.csv", index=False, na_rep="NA")
    result = forecast("test.csv", future="refit.csv", key="id")
    expected = forecast(holdout, future=future)
    assert set(result.summary["experts"]) == set(MODELS)
    assert result.summary["combination"] == pytest.approx(expected.summary["combination"])
    both = result.predictions.set_axis(["ds", "unique_id", "ours"], axis=1).merge(
        expected.predictions
    )
    assert len(both) == len(future)
    assert_allclose(both.ours, both.forecast)
    assert has_note(forecast("test.csv"), "test set is a hold-out")
