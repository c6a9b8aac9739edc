"""`blend` on a competitor's folder, which holds much else, in whatever layout."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import refusal, run, summary
from numpy.testing import assert_allclose

import parimutuel

N_HELD_OUT, N_TEST = 300, 60
FIT = "blend . --truth train.csv --target y --metric rmse"
APPLY = f"{FIT} --test . --out out.csv"
RANDOM = np.random.default_rng(0)
Y = RANDOM.normal(50, 5, N_HELD_OUT + N_TEST)
MODELS = {name: Y + RANDOM.normal(0, 3, len(Y)) for name in ("lgb1", "lgb2", "cat")}
TEST_IDS = np.arange(N_HELD_OUT, len(Y))


@pytest.fixture(autouse=True)
def working_folder(folder):
    pd.DataFrame({"y": Y[:N_HELD_OUT]}).to_csv("train.csv", index_label="id")
    for name, values in MODELS.items():
        np.save(f"oof_{name}.npy", values[:N_HELD_OUT])
        table = pd.DataFrame({"id": TEST_IDS, "y": values[N_HELD_OUT:]})
        table.to_csv(f"test_{name}.csv", index=False)


def written(command=APPLY):
    run(command)
    found = pd.read_csv("out.csv")
    Path("out.csv").unlink()
    return found


def add_strays():
    random = np.random.default_rng(1)
    np.save("folds.npy", Y[:N_HELD_OUT].argsort().argsort() % 5)
    np.save("y_train.npy", Y[:N_HELD_OUT])
    np.save("noise.npy", random.normal(50, 5, N_HELD_OUT))
    np.save("X_train.npy", random.normal(size=(N_HELD_OUT, 7)))
    np.save("X_test.npy", random.normal(size=(N_TEST, 7)))
    np.savez("scaler.npz", mean=np.zeros(7), scale=np.ones(7))
    Path("towns.csv").write_text("raw,name\nnth,North\nsth,South\n")
    Path("importance.csv").write_text("feature,gain\nage,3.5\nsize,1.25\n")
    features = pd.DataFrame({"id": TEST_IDS, "age": 3, "size": 4.5})
    for name in ("test.csv", "test_features.csv", "submission.csv", "submission_v2.csv"):
        features.to_csv(name, index=False)


def test_strays_change_nothing():
    clean = written()
    add_strays()
    pd.testing.assert_frame_equal(written(), clean)
    alone = summary(FIT)
    assert set(alone["models"]) == set(MODELS)
    for name in ("folds.npy", "y_train.npy", "noise.npy", "X_train.npy", "towns.csv"):
        assert name in " ".join(alone["notes"])


def test_strays_beside_models_whose_names_say_nothing():
    Path("models").mkdir()
    for name, values in MODELS.items():
        np.save(f"models/{name}.npy", values[:N_HELD_OUT])
    np.save("models/stores.npy", np.arange(N_HELD_OUT) % 9)
    Path("models/towns.csv").write_text("raw,name\nnth,North\n")
    command = FIT.replace(" . ", " models ")
    assert set(summary(command)["models"]) == set(MODELS)
    np.save("models/cat.npy", MODELS["cat"][: N_HELD_OUT - 1])
    assert "cat.npy: with no ids" in refusal(command)


def test_a_faulty_model_is_no_stray():
    add_strays()
    np.save("oof_cat.npy", MODELS["cat"][:20])
    assert "oof_cat.npy: with no ids" in refusal(FIT)


def test_the_last_runs_output_is_replaced():
    run(APPLY)
    first = Path("out.csv").read_text()
    run(APPLY)
    assert Path("out.csv").read_text() == first
    assert "test_cat.csv" in refusal(APPLY.replace("out.csv", "test_cat.csv"))


@pytest.mark.parametrize(
    "only", ["--only 'lgb*'", "--only lgb1 --only oof_lgb2", "--only '*b?.npy'"]
)
def test_only_names_the_models(only):
    expected = written(f"{APPLY} --ignore cat")
    add_strays()
    Path("oof_broken.csv").write_text("a,b\n")
    pd.testing.assert_frame_equal(written(f"{APPLY} {only}"), expected)


def test_only_names_columns_and_must_match():
    table = pd.DataFrame(MODELS | {"y": Y})
    found = parimutuel.blend(table, target="y", metric="rmse", only="lgb*", test=table)
    assert list(found.summary["models"]) == ["lgb1", "lgb2"]
    assert "no model is called 'xgb'" in refusal(f"{FIT} --only cat --only xgb")


@pytest.mark.parametrize("layout", ["seeds", "named seeds", "folds", "folds left empty"])
def test_a_column_for_each_seed_or_fold(layout):
    expected = written()
    own = MODELS["cat"][:N_HELD_OUT, None]
    jitter = RANDOM.normal(size=(N_HELD_OUT, 5))
    seeds = own + jitter - jitter.mean(axis=1, keepdims=True)
    is_own_fold = np.arange(N_HELD_OUT)[:, None] % 5 == np.arange(5)
    if layout == "named seeds":
        Path("oof_cat.npy").unlink()
        columns = [f"seed_{seed}" for seed in (1, 7, 42, 99, 2024)]
        pd.DataFrame(seeds, columns=columns).to_csv("oof_cat.csv", index_label="id")
    elif layout == "seeds":
        np.save("oof_cat.npy", seeds)
    else:
        np.save("oof_cat.npy", np.where(is_own_fold, own, 0 if layout == "folds" else np.nan))
    assert_allclose(written(), expected)


def test_two_seeds_are_not_two_classes():
    y = (Y > 50).astype(int)
    p = {name: 1 / (1 + np.exp((50 - values) / 3)) for name, values in MODELS.items()}

    def loss(second):
        found = parimutuel.blend({"a": p["cat"], "b": second}, y).summary
        return found["models"]["b"]["log_loss"]

    mean = (p["lgb1"] + p["lgb2"]) / 2
    assert loss(np.c_[p["lgb1"], p["lgb2"]]) == pytest.approx(loss(mean))
    assert loss(np.c_[1 - mean, mean]) == pytest.approx(loss(mean))


@pytest.mark.parametrize("options", ["", "--like sample.csv", "--id 'Firm ID'"])
def test_an_id_in_the_test_table_alone(options):
    table = pd.DataFrame(MODELS)
    table[:N_HELD_OUT].assign(y=Y[:N_HELD_OUT]).to_csv("wide.csv", index=False)
    table[N_HELD_OUT:].to_csv("new.csv", index_label="Firm ID")
    pd.DataFrame({"Firm ID": TEST_IDS[::-1], "y": 0}).to_csv("sample.csv", index=False)
    found = written(
        f"blend wide.csv --target y --metric rmse --test new.csv --out out.csv {options}"
    )
    assert list(found) == ["Firm ID", "y"]
    assert_allclose(found.sort_values("Firm ID"), written())


def test_a_sample_that_shows_only_the_first_rows():
    pd.DataFrame({"id": TEST_IDS[:5], "price": 0}).to_csv("sample_submission.csv", index=False)
    found = written(f"{APPLY} --like sample_submission.csv")
    assert list(found) == ["id", "price"]
    assert_allclose(found, written())


def test_a_sample_of_other_rows_keeps_to_them_and_warns():
    pd.DataFrame({"id": TEST_IDS[::12], "y": 0}).to_csv("sample_submission.csv", index=False)
    command = f"{APPLY} --like sample_submission.csv"
    assert written(command)["id"].tolist() == TEST_IDS[::12].tolist()
    assert "Warning: sample_submission.csv: it has only 5 of the test's 60 rows" in run(command)


def test_regress_also_writes_more_than_an_excerpt():
    table = pd.DataFrame(MODELS | {"y": Y}).rename_axis("id")
    table[:100].to_csv("small.csv")
    table[N_HELD_OUT:].drop(columns="y").to_csv("new.csv")
    pd.DataFrame({"id": TEST_IDS[:5], "y": 0}).to_csv("sample.csv", index=False)
    command = "regress small.csv --target y --id id --test new.csv --like sample.csv --out out.csv"
    assert written(command)["id"].tolist() == TEST_IDS.tolist()


def test_the_summary_of_many_fits_on_a_screen_and_names_a_few():
    random = np.random.default_rng(0)
    parts = random.normal(size=(400, 3))
    y = parts.sum(axis=1) + random.normal(size=400)
    columns = {f"noisy{i}": parts.sum(axis=1) + random.normal(0, 9, 400) for i in range(147)}
    columns |= {name: 3 * part for name, part in zip("abc", parts.T, strict=True)}
    table = pd.DataFrame(columns).mask(random.random((400, 150)) < 0.001).assign(y=y)
    result = parimutuel.blend(table, target="y", metric="rmse")
    assert len(repr(result).splitlines()) <= 52
    few = result.summary["few"]
    assert set(few["models"][:3]) == set("abc")
    assert few["are_enough"]
    assert len(result.summary["models"]) == 150


def test_no_few_are_enough_where_each_adds_its_own():
    random = np.random.default_rng(0)
    y = random.normal(size=200)
    result = parimutuel.blend(y[:, None] + random.normal(size=(200, 60)), y, metric="rmse")
    assert not result.summary["few"]["are_enough"]
    assert "No few models are enough" in repr(result)


def test_two_wide_tables_among_strays():
    expected = written()
    remove_models()
    add_strays()
    table = pd.DataFrame(MODELS)
    table[:N_HELD_OUT].to_csv("oof_predictions.csv", index_label="id")
    table[N_HELD_OUT:].to_csv("test_predictions.csv", index_label="id")
    assert_allclose(written(), expected)


def remove_models():
    for path in [*Path().glob("oof_*"), *Path().glob("test_*")]:
        path.unlink()


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_folder_for_each_experiment_with_a_file_for_each_fold(has_ids):
    expected = written()
    remove_models()
    Path("notes.csv").write_text("day,idea\nMonday,more trees\n")
    pd.DataFrame({"id": TEST_IDS, "age": 3}).to_csv("test.csv", index=False)
    pd.DataFrame({"id": TEST_IDS[:3], "y": 0}).to_csv("sample_submission.csv", index=False)
    for name, values in MODELS.items():
        own = Path("output", name)
        own.mkdir(parents=True)
        (own / "history.csv").write_text("epoch,loss\n1,0.5\n2,0.4\n")
        held_out = pd.DataFrame({"p": values[:N_HELD_OUT]})
        for fold in range(3):
            held_out[fold::3].to_csv(own / f"oof_df_fold{fold}.csv", index_label="id")
            new = values[N_HELD_OUT:] + fold - 1
            if has_ids:
                pd.Series(new, TEST_IDS, name="p").to_csv(
                    own / f"test_fold{fold}.csv", index_label="id"
                )
            else:
                np.save(own / f"test_pred_fold{fold}.npy", new)
    command = f"{APPLY} --like sample_submission.csv --save blend.json"
    assert_allclose(written(command), expected)
    again = "blend --load blend.json --test . --like sample_submission.csv --out out.csv"
    run(again)
    assert_allclose(written(again), expected)


def test_namesakes():
    expected = written()
    for name in ("X.npy", "X_test.npy", "ids.npy", "test_ids.npy"):
        np.save(name, np.ones((N_TEST, 3)))
    np.save("oof_y.npy", Y[:N_HELD_OUT])
    np.save("y_val_log.npy", np.log1p(Y[:N_HELD_OUT]))
    np.save("oof_folds.npy", Y[:N_HELD_OUT].argsort().argsort() // 60)
    pd.DataFrame({"p": MODELS["cat"][:N_HELD_OUT]}).to_csv("oof_cat.csv", index_label="id")
    pd.read_csv("test_cat.csv").to_parquet("test_cat.parquet")
    assert_allclose(written(), expected)


@pytest.mark.parametrize(
    ("held_out", "test"),
    [
        ("oof_{}_cv0.1425", "sub_{}_cv0.1425_lb0.1511"),
        ("{}_oof_cv0.812", "{}_test_lb0.809"),
        ("{}_oof_0.812", "{}_test"),
    ],
)
def test_scores_in_the_names(held_out, test):
    expected = written()
    for name in MODELS:
        Path(f"oof_{name}.npy").rename(f"{held_out.format(name)}.npy")
        Path(f"test_{name}.csv").rename(f"{test.format(name)}.csv")
    assert_allclose(written(), expected)


@pytest.mark.parametrize(
    "layout", ["{name}/fold{fold}/{role}.csv", "fold_{fold}/{role}_{name}.csv"]
)
def test_a_folder_for_each_fold(layout):
    expected = written()
    remove_models()
    for (name, values), fold in product(MODELS.items(), range(3)):
        table = pd.DataFrame({"p": values})
        parts = {"oof": table[fold:N_HELD_OUT:3], "test": table[N_HELD_OUT:] + fold - 1}
        for role, part in parts.items():
            path = Path(layout.format(name=name, fold=fold, role=role))
            path.parent.mkdir(parents=True, exist_ok=True)
            part.to_csv(path, index_label="id")
    assert_allclose(written(), expected)


def test_a_subfolder_that_is_not_searched_is_named():
    Path("exp/net").mkdir(parents=True)
    np.save("exp/net/oof.npy", Y[:N_HELD_OUT] + np.resize([2, -2], N_HELD_OUT))
    Path("logs").mkdir()
    Path("logs/history.csv").write_text("epoch,loss\n1,0.5\n")
    assert "Left out the predictions in 'exp/net'." in " ".join(summary(FIT)["notes"])
    both = summary(FIT.replace(" . ", " . exp "))
    assert set(both["models"]) == {*MODELS, "net"}
    assert "Left out the predictions" not in " ".join(both["notes"])


def test_a_submission_with_ids_is_preferred_to_an_array_which_is_named():
    expected = written()
    np.save("test_cat.npy", MODELS["cat"][N_HELD_OUT:][::-1])
    Path("test_cat.csv").rename("submission_cat.csv")
    assert "Left out 'test_cat.npy'" in run(APPLY)
    assert_allclose(pd.read_csv("out.csv"), expected)


@pytest.mark.parametrize("features", ["test.csv", "Test.csv", "test.csv.zip"])
def test_an_array_that_might_follow_the_features_or_the_sample_is_refused(features):
    expected = written()
    command = f"{APPLY} --like sample_submission.csv"
    pd.DataFrame({"id": TEST_IDS, "y": 0}).to_csv("sample_submission.csv", index=False)
    pd.DataFrame({"id": TEST_IDS[::-1], "age": 3}).to_csv(features, index=False)
    assert_allclose(written(command), expected)

    Path("test_cat.csv").unlink()
    np.save("test_cat.npy", MODELS["cat"][N_HELD_OUT:])
    assert f"in another order than in {features}" in refusal(command)
    pd.DataFrame({"id": TEST_IDS, "age": 3}).to_csv(features, index=False)
    assert_allclose(written(command), expected)


@pytest.mark.parametrize("classes", [["low", "medium", "high"], ["2", "0", "1"]])
def test_an_array_that_might_follow_unsorted_columns_is_refused(classes):
    p = np.random.default_rng(0).dirichlet(np.ones(3), 100)
    truth = pd.DataFrame({"y": np.array(classes)[p.argmax(axis=1)]})
    table = pd.DataFrame(p, columns=classes)
    in_order = table[sorted(classes)]
    blend = partial(parimutuel.blend, truth=truth, target="y")
    named = blend({"a": table}, test={"a": table})
    assert_allclose(
        blend({"a": in_order}, test={"a": in_order.values}).predictions, named.predictions
    )
    named.save("blend.json")
    for attempt in (partial(blend, {"a": table}), partial(parimutuel.blend, load="blend.json")):
        with pytest.raises(parimutuel.InputError, match="other order of the model's held-out"):
            attempt(test={"a": p})


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 0, 2), (1, 2, 0)])
@pytest.mark.parametrize("n_seeds", [5, 3])
def test_an_axis_for_the_seeds(axes, n_seeds):
    random = np.random.default_rng(0)
    seeds = random.dirichlet(np.ones(3), (n_seeds, 100))
    other = random.dirichlet(np.ones(3), 100)
    y = seeds.mean(axis=0).argmax(axis=1)
    np.save("seeds.npy", seeds.transpose(axes))
    found = parimutuel.blend({"a": "seeds.npy", "b": other}, y).summary["models"]["a"]
    assert found["log_loss"] == pytest.approx(-np.log(seeds.mean(axis=0).max(axis=1)).mean())


def test_as_many_seeds_as_targets_come_before_them():
    seeds = Y[:, None] + [0, 0.1] + np.array([-3, 3])[:, None, None]
    truth = pd.DataFrame(seeds.mean(axis=0) + 1, columns=["u", "v"])
    np.save("seeds.npy", seeds)
    models = {"a": "seeds.npy", "b": seeds[0]}
    found = parimutuel.blend(models, truth, target=["u", "v"], metric="rmse").summary["models"]
    assert found["a"]["rmse"] == pytest.approx(1)


def test_an_array_on_its_side():
    expected = written()
    np.save("oof_cat.npy", MODELS["cat"][:N_HELD_OUT] + np.c_[[-1, 0, 1]])
    assert_allclose(written(), expected)


def test_what_is_no_seeds_is_not_averaged():
    columns = {f"model_{i}": values[:N_HELD_OUT] for i, values in enumerate(MODELS.values())}
    pd.DataFrame(columns).to_csv("oof_wide.csv", index_label="id")
    assert "oof_wide.csv: there must be one column" in refusal(FIT)
    Path("oof_wide.csv").unlink()
    np.save("oof_cat.npy", np.c_[MODELS["cat"], np.zeros(len(Y))][:N_HELD_OUT])
    assert "disagree too much" in refusal(FIT)


def test_a_model_that_lacks_a_row_stops_the_run_however_it_is_named():
    np.save("best_train.npy", MODELS["cat"][: N_HELD_OUT - 1])
    assert "best_train.npy: with no ids" in refusal(FIT)


def test_rows_can_be_weighted_by_their_truth():
    assert len(written(f"{APPLY} --weight y")) == N_TEST


def test_the_test_file_of_a_wide_tables_model_is_not_replaced():
    pd.DataFrame(MODELS)[:N_HELD_OUT].to_csv("wide.csv", index_label="id")
    Path("new").mkdir()
    for name in MODELS:
        Path(f"test_{name}.csv").rename(f"new/{name}.csv")
    command = "blend wide.csv --truth train.csv --target y --metric rmse --test new"
    assert "also an input" in refusal(f"{command} --out new/cat.csv")


@pytest.mark.parametrize("abstainer", MODELS)
@pytest.mark.parametrize("like", [None, pd.DataFrame({"y": np.zeros(5)})])
def test_no_test_row_is_lost_where_a_model_with_no_ids_abstains(abstainer, like):
    held_out = {name: values[:N_HELD_OUT] for name, values in MODELS.items()}
    tests = {name: pd.DataFrame({"y": values[N_HELD_OUT:]}) for name, values in MODELS.items()}

    def blended():
        truth = Y[:N_HELD_OUT]
        return parimutuel.blend(held_out, truth, test=tests, like=like, metric="rmse").predictions

    whole = blended()
    gaps = [1, 3, N_TEST - 1]
    tests[abstainer].loc[gaps] = np.nan
    found = blended()
    assert len(found) == N_TEST
    assert_allclose(found.drop(gaps), whole.drop(gaps))
    for table in tests.values():
        table.loc[3] = np.nan
    with pytest.raises(parimutuel.InputError, match="test prediction for row 4"):
        blended()


def test_a_frames_skipped_footer_is_no_abstention():
    def blended(n_totals):
        def frame(values):
            return pd.DataFrame({"y": [*values, *[values.sum()] * n_totals]})

        held_out = {name: frame(values[:N_HELD_OUT]) for name, values in MODELS.items()}
        tests = {name: frame(values[N_HELD_OUT:]) for name, values in MODELS.items()}
        truth = frame(Y[:N_HELD_OUT])
        options = {"target": "y", "metric": "rmse", "skip_footer": n_totals}
        return parimutuel.blend(held_out, truth, test=tests, **options).predictions

    assert_allclose(blended(1), blended(0))


def save_without_ids(gaps):
    for name, values in MODELS.items():
        table = pd.DataFrame({"y": values[N_HELD_OUT:]})
        table.loc[gaps.get(name, [])] = np.nan
        table.to_csv(f"test_{name}.csv", index=False)


def test_empty_cells_keep_their_rows_where_the_first_file_is_whole():
    save_without_ids({})
    whole = written()
    save_without_ids({"lgb1": [0], "lgb2": [40]})
    assert_allclose(written().drop([0, 40]), whole.drop([0, 40]))


@pytest.mark.parametrize(
    ("gaps", "message"),
    [
        ({"cat": [5], "lgb1": [5], "lgb2": [5]}, "may be rows that no model predicts"),
        ({"cat": [0], "lgb1": [5], "lgb2": [40]}, "empty lines in different places"),
        ({"cat": [N_TEST - 1], "lgb1": [5], "lgb2": [40]}, "empty lines in different places"),
        ({"cat": [5]}, "has 59, besides empty lines"),
    ],
)
def test_empty_lines_that_could_shift_the_rows_are_refused(gaps, message):
    save_without_ids(gaps)
    assert message in refusal(APPLY)


def test_gaps_that_are_spelt_out_keep_their_rows():
    save_without_ids({"cat": [0], "lgb1": [5], "lgb2": [N_TEST - 1]})
    for path in Path().glob("test_*.csv"):
        path.write_text(path.read_text().replace('""', "NA"))
    assert len(written()) == N_TEST


@pytest.mark.parametrize("name", MODELS)
def test_a_stray_empty_line_in_one_file_is_no_row(name):
    save_without_ids({})
    whole = written()
    path = Path(f"test_{name}.csv")
    path.write_text(path.read_text().replace("\n", "\n\n", 3))
    assert_allclose(written(), whole)


def test_a_truth_and_a_model_with_different_gaps_are_not_paired():
    for name, values, gap in [("y", Y, 5), ("a", MODELS["cat"], 40), ("b", MODELS["lgb1"], 50)]:
        table = pd.DataFrame({"y": values[:N_HELD_OUT]})
        table.loc[gap] = np.nan
        table.to_csv(f"{name}.csv", index=False)
    command = "blend a.csv b.csv --truth y.csv --target y --metric rmse"
    assert "empty lines in different places" in refusal(command)


@pytest.mark.parametrize("spacing", ["\n\n", "\r\r\n"])
def test_double_spacing_makes_no_rows(spacing):
    save_without_ids({})
    whole = written()
    for path in Path().glob("test_*.csv"):
        path.write_text(path.read_text().replace("\n", spacing))
    assert_allclose(written(), whole)


@pytest.mark.parametrize("abstainer", MODELS)
def test_a_row_that_an_index_names_stays_when_it_is_empty(abstainer):
    held_out = {name: values[:N_HELD_OUT] for name, values in MODELS.items()}
    tests = {name: pd.DataFrame({"y": own[N_HELD_OUT:]}, TEST_IDS) for name, own in MODELS.items()}

    def blended():
        return parimutuel.blend(held_out, Y[:N_HELD_OUT], test=tests, metric="rmse").predictions

    whole = blended()
    tests[abstainer].iloc[3] = np.nan
    assert_allclose(blended().drop(3), whole.drop(3))
    for table in tests.values():
        table.iloc[3] = np.nan
    with pytest.raises(parimutuel.InputError, match="test prediction for"):
        blended()
