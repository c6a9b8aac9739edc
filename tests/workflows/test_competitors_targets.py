"""Weighted rows, predictions in logarithms, the limits of the truth, and leaks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics

import parimutuel
from parimutuel import InputError

N_ROWS = 600


def two_halves(metric):
    """One model is good on the rows of great weight, and the other on the rest."""
    random = np.random.default_rng(0)
    is_heavy = np.arange(N_ROWS) % 3 == 0
    signal = random.normal(0, 2, (N_ROWS, 2))
    errors = {"heavy": np.where(is_heavy, 0.3, 3), "light": np.where(is_heavy, 3, 0.3)}
    x = {
        name: signal + random.normal(size=(N_ROWS, 2)) * it[:, None] for name, it in errors.items()
    }
    y = signal + random.logistic(size=signal.shape) / 2
    truth = pd.DataFrame({"w": np.where(is_heavy, 30.0, 1)})
    if metric in ("log", "f1", "auc", "micro_f1"):
        x = {name: expit(own) for name, own in x.items()}
        y = (y > 0).astype(int)
    if metric in ("micro_f1", "r2"):
        return x, truth.assign(a=y[:, 0], b=y[:, 1]), {"target": ["a", "b"]}
    x = {name: own[:, 0] for name, own in x.items()}
    options = {"target": "y"}
    if metric == "wis":
        x = {name: own[:, None] + [-1, 0, 1] for name, own in x.items()}
        options["quantiles"] = [0.1, 0.5, 0.9]
    return x, truth.assign(y=y[:, 0]), options


@pytest.mark.parametrize("metric", ["rmse", "mae", "r2", "wis", "log", "f1", "micro_f1"])
def test_weights_move_the_fit_and_their_unit_does_not(metric):
    x, truth, options = two_halves(metric)

    def share_of_heavy(truth, weight):
        found = parimutuel.blend(x, truth, metric=metric, weight=weight, **options).summary
        own = found["models"]["heavy"]
        return own.get("weight", own.get("wealth"))

    weighted = share_of_heavy(truth, "w")
    assert share_of_heavy(truth, None) < 0.5
    assert weighted > 0.7
    assert share_of_heavy(truth.assign(w=1000 * truth["w"]), "w") == pytest.approx(weighted)


@pytest.mark.parametrize("metric", ["auc", "roc_auc_ovr", metrics.roc_auc_score])
def test_scores_are_weighted(metric):
    x, truth, _ = two_halves("auc")
    found = parimutuel.blend(x, truth, target="y", metric=metric, weight="w").summary
    mean = (x["heavy"] + x["light"]) / 2
    auc = metrics.roc_auc_score(truth["y"], mean, sample_weight=truth["w"])
    assert found["mean"][found["metric"]] == pytest.approx(auc)
    loss = metrics.log_loss(truth["y"], x["light"], sample_weight=truth["w"])
    assert found["models"]["light"]["log_loss"] == pytest.approx(loss)
    assert found["credit"]["shares"]["heavy"] > 0.7


def test_a_row_of_no_weight_is_left_out():
    x, truth, _ = two_halves("rmse")
    options = {"target": "y", "metric": "rmse", "weight": "w", "test": x}
    kept = parimutuel.blend(
        {name: own[50:] for name, own in x.items()}, truth[50:].reset_index(drop=True), **options
    )
    truth.loc[:49, ["w", "y"]] = 0, 1e6
    assert_allclose(parimutuel.blend(x, truth, **options).predictions, kept.predictions)


@pytest.mark.parametrize(
    ("cell", "why"), [(-1, "negative"), (np.nan, "no weight"), (1e9, "outweighs")]
)
def test_a_bad_weight_is_named(cell, why):
    x, truth, _ = two_halves("rmse")
    truth.loc[7, "w"] = cell
    with pytest.raises(InputError, match=f"row 8, column 'w'.*{why}"):
        parimutuel.blend(x, truth, target="y", metric="rmse", weight="w")


def test_a_metric_that_cannot_weight_is_refused():
    x, truth, _ = two_halves("rmse")
    with pytest.raises(InputError, match="sample_weight"):
        parimutuel.blend(x, truth, target="y", metric=lambda y, x: abs(y - x).mean(), weight="w")


def prices(level=8):
    random = np.random.default_rng(0)
    logs = random.normal(level, 0.8, N_ROWS)
    return {name: np.exp(logs + random.normal(0, 0.3, N_ROWS)) for name in "abc"}, np.exp(logs)


@pytest.mark.parametrize("scale", [np.log1p, np.log, np.log10])
@pytest.mark.parametrize("logged", ["a", "abc"])
def test_logarithms_are_recognised_and_saved(scale, logged, tmp_path):
    x, y = prices(level=2.5)
    expected = parimutuel.blend(x, y, metric="rmsle", test=x).predictions
    given = x | {name: scale(x[name]) for name in logged}
    result = parimutuel.blend(given, y, metric="rmsle", test=given)
    assert_allclose(result.predictions, expected, rtol=0.1 if scale is np.log else 1e-6)
    result.save(tmp_path / "blend.json")
    for test in (given, x):  # Test predictions are often raised already.
        again = parimutuel.blend(load=tmp_path / "blend.json", test=test)
        assert_allclose(
            again.predictions, result.predictions, rtol=0.1 if scale is np.log else 1e-6
        )


@pytest.mark.parametrize("scale", [np.log1p, np.log, np.log10])
def test_logarithms_in_the_test_alone_are_refused_unless_they_are_real(scale):
    x, y = prices()
    test = {name: scale(own) for name, own in x.items()}
    with pytest.raises(InputError, match="look like logarithms"):
        parimutuel.blend(x, y, metric="rmse", test=test)
    with pytest.warns(UserWarning, match="on another scale"):
        found = parimutuel.blend(x, y, metric="rmse", test=test, keep_wild=True).predictions
    assert found.to_numpy().max() < np.quantile(y, 0.1)


def test_a_test_of_small_numbers_is_not_taken_for_logarithms():
    x, y = prices()
    test = {name: own / 1000 for name, own in x.items()}  # As high as logarithms, but wider.
    with pytest.warns(UserWarning, match="on another scale"):
        found = parimutuel.blend(x, y, metric="rmse", test=test).predictions
    assert found.to_numpy().max() < np.quantile(y, 0.1)


def test_logarithms_of_small_numbers_can_be_declared():
    x, y = prices(level=-2)
    given = x | {"a": np.log1p(x["a"])}
    found = parimutuel.blend(given, y, metric="rmse", log_scale="a", test=given)
    assert_allclose(found.predictions, parimutuel.blend(x, y, metric="rmse", test=x).predictions)


@pytest.mark.parametrize("seed", range(4))
def test_small_predictions_are_not_logarithms(seed):
    random = np.random.default_rng(seed)
    rates = random.gamma(0.5, 3**seed, N_ROWS)
    x = {"mean": rates, "median": np.floor(0.7 * rates), "low": 0.5 * rates}
    found = parimutuel.blend(x, random.poisson(rates).astype(float), metric="mae").summary
    assert {own["read_as"] for own in found["files"].values()} == {"numbers"}


@pytest.mark.parametrize(
    ("allowed", "low", "high"),
    [
        (lambda y: np.maximum(y, 0), 0, None),
        (lambda y: np.clip(np.round(y + 3), 1, 5), 1, 5),
        (expit, 0, 1),
        (lambda y: np.minimum(y, 0), None, 0),
    ],
)
def test_predictions_keep_to_what_the_truth_allows(allowed, low, high, tmp_path):
    random = np.random.default_rng(0)
    y = allowed(random.normal(0, 2, N_ROWS))
    x = {name: y + random.normal(0, y.std() / 2, N_ROWS) for name in "ab"}
    new = {name: y.mean() + 1.3 * (own - y.mean()) for name, own in x.items()}
    free = parimutuel.blend(x, y, metric="rmse", test=new, keep_wild=True).predictions
    result = parimutuel.blend(x, y, metric="rmse", test=new)
    assert not np.allclose(result.predictions, free)
    assert_allclose(result.predictions, np.clip(free, low, high))
    result.save(tmp_path / "blend.json")
    assert parimutuel.blend(load=tmp_path / "blend.json", test=new).predictions.equals(
        result.predictions
    )


def test_truths_far_from_zero_set_no_limit():
    x, y = prices()
    summer = 20 + np.log(y)
    x = {name: 20 + np.log(own) for name, own in x.items()}
    winter = {name: own - 30 for name, own in x.items()}
    with pytest.warns(UserWarning, match="unlike its held-out"):
        assert parimutuel.blend(x, summer, metric="rmse", test=winter).predictions.min().item() < 0


def test_truths_that_only_happen_to_stay_below_1_set_no_limit():
    random = np.random.default_rng(0)
    y = random.uniform(0.05, 0.95, N_ROWS)
    x = {name: y + random.normal(0, 0.03, N_ROWS) for name in "ab"}
    later = {name: own + 0.2 for name, own in x.items()}
    assert parimutuel.blend(x, y, metric="rmse", test=later).predictions.max().item() > 1.1


def contest(star, n_others=3, seed=0):
    """Held-out and test predictions, and the two truths. One model, the star, is far ahead."""
    random = np.random.default_rng(seed)
    n_rows = 2 * 2000
    known, hidden = random.normal(size=(2, n_rows))
    y = (known + 1.6 * hidden + random.logistic(size=n_rows) / 3 > 0).astype(int)
    logits = {f"m{i}": known + random.normal(0, 0.3, n_rows) for i in range(n_others)}
    leaked = 2 * y - 1 + random.normal(0, 0.7, n_rows)
    extra = {
        "better": hidden,
        "gone": np.r_[leaked[:2000], np.zeros(2000)],
        "noise": np.r_[leaked[:2000], random.permutation(leaked[2000:])],
    }
    logits["star"] = known + 1.6 * extra[star]
    logits["star"] += random.normal(0, 0.3, n_rows)
    held_out = {name: expit(own[:2000]) for name, own in logits.items()}
    return held_out, {name: expit(own[2000:]) for name, own in logits.items()}, y[:2000], y[2000:]


@pytest.mark.parametrize(("star", "n_others"), [("gone", 1), ("gone", 3), ("noise", 3)])
def test_a_leak_is_left_out(star, n_others):
    held_out, test, y, _ = contest(star, n_others)
    result = parimutuel.blend(held_out, y, metric="auc", test=test)
    assert result.summary["leaks"] == ["star"]
    kept = parimutuel.blend(held_out, y, metric="auc", test=test, keep_wild=True)
    assert "star" in kept.summary["models"]
    with pytest.warns(UserWarning, match="Left out 'star'"):
        found = result.predictions
    del held_out["star"], test["star"]
    assert found.equals(parimutuel.blend(held_out, y, metric="auc", test=test).predictions)


@pytest.mark.parametrize("n_others", [1, 3])
def test_a_better_model_is_kept_with_no_warning(n_others):
    held_out, test, y, y_test = contest("better", n_others)
    result = parimutuel.blend(held_out, y, metric="auc", test=test)
    assert not [note for note in result.summary["notes"] if note.startswith("Warning")]
    assert metrics.roc_auc_score(y_test, result.predictions) > 0.95


def test_with_no_test_predictions_the_doubt_is_named():
    held_out, _, y, _ = contest("gone")
    notes = parimutuel.blend(held_out, y, metric="auc").summary["notes"]
    assert notes[-1].startswith("Warning: 'star' predicted the held-out rows far better")


@pytest.mark.parametrize("known_share", [0.7, 0.3])
def test_a_better_model_is_kept_where_the_test_suits_it_less(known_share):
    random = np.random.default_rng(0)
    common, of_user = random.normal(size=(2, 3000))
    y = common + 1.5 * of_user + random.normal(0, 0.5, 3000)
    is_known = np.r_[np.ones(2000), random.random(1000) < known_share]
    x = {name: common + random.normal(0, 0.2, 3000) for name in ("a", "b", "c", "user")}
    x["user"] += 1.5 * of_user * is_known
    held_out, test = ({name: own[rows] for name, own in x.items()} for rows in np.s_[:2000, 2000:])
    found = parimutuel.blend(held_out, y[:2000], metric="rmse", test=test).summary
    assert found["models"]["user"]["weight"] > 0.8


def test_a_leak_by_target_encoding_is_left_out():
    random = np.random.default_rng(0)
    signal = random.normal(size=4000)
    y = signal + random.normal(0, 1.5, 4000)
    groups = random.integers(2000, size=4000)
    means = pd.Series(y[:2000]).groupby(groups[:2000]).mean().reindex(groups).fillna(0).to_numpy()
    x = {name: signal + random.normal(0, 0.3, 4000) for name in "abc"}
    x["encoded"] = 0.8 * means + 0.4 * signal
    held_out, test = ({name: own[rows] for name, own in x.items()} for rows in np.s_[:2000, 2000:])
    assert parimutuel.blend(held_out, y[:2000], metric="rmse", test=test).summary["leaks"] == [
        "encoded"
    ]


def test_declared_logarithms_stay_so_on_a_test_of_a_higher_level():
    x, y = prices(level=-1)
    higher = {name: 1.6 * own for name, own in x.items()}
    held_out, test = ({name: np.log1p(own) for name, own in side.items()} for side in (x, higher))
    found = parimutuel.blend(held_out, y, metric="rmse", log_scale="*", test=test)
    assert_allclose(
        found.predictions, parimutuel.blend(x, y, metric="rmse", test=higher).predictions
    )


def test_scales_that_cannot_be_right_are_refused():
    x, y = prices()
    with pytest.raises(InputError, match="plainly no logarithms"):
        parimutuel.blend(x, y, metric="rmse", log_scale="a")
    mixed = {name: np.c_[own, np.log1p(own)] for name, own in x.items()}
    with pytest.raises(InputError, match="of some targets"):
        parimutuel.blend(mixed, np.c_[y, y], target=["u", "v"], metric="rmse")


def test_columns_in_another_order_are_named():
    random = np.random.default_rng(0)
    y = random.integers(3, size=300)
    right = 0.5 * np.eye(3)[y] + 0.5 * random.dirichlet(np.ones(3), 300)
    notes = parimutuel.blend({"a": right, "b": right[:, [1, 2, 0]]}, y).summary["notes"]
    assert [note[:27] for note in notes if "another order" in note] == [
        "Warning: 'b' would be right"
    ]
