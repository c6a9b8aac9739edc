"""`parimutuel blend`, from files of predictions to a blend."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import CLASSES, predictions, read, refusal, run, summary
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score

from parimutuel import Market

FIT = "blend oof --truth truth.csv --id id --target label"
APPLY = "--test test --out o.csv"
SAVED = Path(__file__).parents[1] / "saved"
y = np.random.default_rng(0).integers(0, 3, 150)
MODELS = {"a": predictions(y, 2, 1), "b": predictions(y, 1, 2)}
TESTS = {"a": predictions(y[:20], 2, 3), "b": predictions(y[:20], 1, 4)}


def lay_out(labels, held_out, tests):
    pd.DataFrame({"id": MODELS["a"].id, "label": labels}).to_csv("truth.csv", index=False)
    for name, tables in {"oof": held_out, "test": tests}.items():
        shutil.rmtree(name, ignore_errors=True)
        Path(name).mkdir()
        for model, table in tables.items():
            table.to_csv(f"{name}/{model}.csv", index=False)


@pytest.fixture(autouse=True)
def _files(folder):
    lay_out(np.take(CLASSES, y), MODELS, TESTS)


def stacked(tables):
    return np.stack([table[CLASSES] for table in tables.values()], axis=1)


def expected():
    return Market().fit(stacked(MODELS), y).predict_proba(stacked(TESTS))


def test_it_scores_out_of_sample_and_blends_the_test_files():
    told = summary(f"{FIT} {APPLY}")
    assert list(read("o.csv")) == ["id", *CLASSES]
    assert list(read("o.csv").id) == list(TESTS["a"].id)
    assert_allclose(read("o.csv")[CLASSES], expected(), atol=1e-6)
    own = MODELS["a"][CLASSES]
    assert told["models"]["a"]["log_loss"] == pytest.approx(log_loss(y, own))
    assert told["models"]["a"]["auc"] == pytest.approx(roc_auc_score(y, own, multi_class="ovr"))
    in_sample = log_loss(y, Market().fit(stacked(MODELS), y).predict_proba(stacked(MODELS)))
    assert in_sample < told["market"]["log_loss"] < told["mean"]["log_loss"]
    assert told["market"]["log_loss_se"] > 0


def test_files_and_folds_taken_in_threads_give_the_same_summary(monkeypatch):
    command = f"{FIT} {APPLY} --metric macro_f1"
    in_turn, written = summary(command), read("o.csv")
    monkeypatch.setattr("parimutuel.inputs.blend.lineup._BYTES_FOR_THREADS", range(10**9))
    monkeypatch.setattr("parimutuel.evaluation.scores._CELLS_FOR_THREADS", 0)
    assert summary(command) == in_turn
    assert read("o.csv").equals(written)


def test_rows_match_by_id_and_classes_by_name_in_any_format():
    def muddled(table):
        table = table.sample(frac=1, random_state=0).iloc[:, ::-1].assign(likeliest="cat")
        return table.rename(columns={it: f"proba_{it.upper()}" for it in CLASSES})

    MODELS["a"].to_excel("a_oof.xlsx", index=False)
    muddled(MODELS["b"]).to_parquet("oof_b.parquet")
    TESTS["a"].to_csv("a_test.tsv.gz", sep="\t", index=False)
    muddled(TESTS["b"]).to_csv("b_test.csv", sep=";", decimal=",", index=False)
    files = "a_oof.xlsx oof_b.parquet --test a_test.tsv.gz b_test.csv"
    run(f"blend {files} --truth truth.csv --id id --target label --out o.parquet")
    assert_allclose(pd.read_parquet("o.parquet")[CLASSES], expected(), atol=1e-6)


def test_a_saved_blend_needs_no_truth():
    run(f"{FIT} {APPLY} --save blend.json")
    run("blend --load blend.json --test test/b.csv --test test/a.csv --out again.csv")
    assert read("again.csv").equals(read("o.csv"))
    assert_allclose(Market.load("blend.json").predict_proba(stacked(TESTS)), expected(), atol=1e-6)


def test_a_missing_row_is_a_counted_abstention():
    MODELS["b"][10:].to_csv("oof/b.csv", index=False)
    told = summary(FIT)["models"]
    assert (told["a"]["abstentions"], told["b"]["abstentions"], told["b"]["rows"]) == (0, 10, 140)
    assert "no prediction for 10 of 150 rows" in run(FIT)


def test_a_single_column_is_a_binary_problem():
    def single(tables):
        return {name: it[["id", "dog"]].rename(columns={"dog": "p"}) for name, it in tables.items()}

    lay_out((y == 1).astype(int), single(MODELS), single(TESTS))
    assert summary(f"{FIT} {APPLY}")["market"]["auc"] > 0.9
    ones = read("o.csv")["1"]
    lay_out(np.where(y == 1, "bark", "quiet"), single(MODELS), single(TESTS))
    assert "say with --positive" in refusal(FIT)
    run(f"{FIT} {APPLY} --positive bark")
    assert_allclose(read("o.csv").bark, ones, atol=1e-5)


@pytest.mark.parametrize("labels", [(y == 1).astype(int), y == 1])
def test_a_column_named_for_the_other_class_is_turned_round(labels):
    files = {name: it[["id"]].assign(proba_0=1 - it.dog) for name, it in MODELS.items()}
    lay_out(labels, files, {})
    files["a"].set_axis(["id", "p"], axis=1).to_csv("oof/c.csv")  # Its first row holds a 0.
    told = summary(FIT)
    assert told["models"]["a"]["auc"] > 0.9
    assert any("'c' ranked the rows worse than chance" in note for note in told["notes"])


def test_a_row_of_zeros_and_ones_is_no_header():
    lay_out(y % 2, {"a": MODELS["a"][["id"]].assign(proba_0=1 - y % 2, proba_1=y % 2)}, {})
    assert summary(FIT)["models"]["a"]["accuracy"] == 1


def test_a_column_named_after_the_target_may_be_the_truth_or_the_prediction():
    truth, ids = np.arange(150) / 4, MODELS["a"][["id"]]
    beside = {"a": ids.assign(label=truth, guess=truth + (-1) ** np.arange(150))}
    lay_out(truth, beside, beside | {"sample_submission": ids.assign(label=0)})
    assert summary(f"{FIT} {APPLY} --loss square")["models"]["a"]["rmse"] == 1
    lay_out(truth, {"a": ids.assign(label=truth + 2, fold=y)}, {})
    assert summary(f"{FIT} --loss square")["models"]["a"]["rmse"] == 2
    lay_out(truth, dict.fromkeys("ab", ids.assign(label=truth + 2, shop=y)), {})
    assert "not 'shop', 'label'; leave the others out" in refusal(f"{FIT} --loss square")
    assert summary(f"{FIT} --loss square --ignore shop")["models"]["a"]["rmse"] == 2
    lay_out(y % 2, {"a": ids.assign(label=y % 2, guess="yes")}, {})
    assert "repeats the truth, but is all" in run(FIT)


def test_test_files_must_spell_their_ids_alike():
    TESTS["b"].assign(id=np.arange(20.0)).to_csv("test/b.csv", index=False)
    assert "'0.0' is spelled '000' in another file" in refusal(f"{FIT} {APPLY}")


def test_with_max_agents_only_those_need_test_files():
    Path("test/b.csv").unlink()
    assert "no test file can be paired with the model 'b'" in refusal(f"{FIT} {APPLY}")
    assert summary(f"{FIT} {APPLY} --max-agents 1")["models"]["b"]["wealth"] == 0


def test_large_jobs_wait_on_disk_and_give_the_same(monkeypatch):
    run(f"{FIT} {APPLY}")
    in_memory = read("o.csv")
    monkeypatch.setattr("parimutuel.inputs.blend.stack._MOST_IN_MEMORY", 10)
    run(f"{FIT} {APPLY}")
    assert read("o.csv").equals(in_memory)


def test_numbers_are_blended_by_square_loss():
    random = np.random.default_rng(0)
    truth, error = random.normal(100, 30, 150), random.normal(0, 5, 150)
    numbers = {"high": truth + error, "low": truth - 3 * error, "noise": random.normal(size=150)}
    files = {name: MODELS["a"][["id"]].assign(label=it) for name, it in numbers.items()}
    lay_out(truth, files, files)
    assert "pass --loss square" in refusal(FIT)
    told = summary(f"{FIT} {APPLY} --loss square --save blend.json --report r.html")
    assert_allclose([it["weight"] for it in told["models"].values()], [0.75, 0.25, 0], atol=0.01)
    assert told["blend"]["rmse"] < 0.1 * told["models"]["high"]["rmse"]
    assert_allclose(read("o.csv").label, truth, atol=0.5)
    run("blend --load blend.json --test test --out again.csv")
    assert read("again.csv").equals(read("o.csv"))
    Path("test/noise.csv").unlink()
    assert summary(f"{FIT} {APPLY} --loss square --max-agents 2")["blend"]["rmse"] < 0.5


def test_a_blend_saved_in_format_1_still_opens():
    Path("a.csv").write_text("id,y\n007,10\n008,20\n")
    Path("b.csv").write_text("id,y\n007,30\n")
    run(f"blend --load {SAVED / 'blend-v1.json'} --test a.csv --test b.csv --out o.csv")
    assert_array_equal(read("o.csv").y, [1 + 2 * 15, 1 + 2 * 20])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([MODELS["b"], MODELS["b"][3:4]]), "'003' is a duplicate of the id in line 5"),
        (MODELS["b"].rename(columns={"dog": "wolf"}), "unknown class 'wolf'"),
        (MODELS["b"].assign(cat=np.log(MODELS["b"].cat)), "logits"),
        (MODELS["b"].assign(cat=5), "logits or scores"),
        (MODELS["b"].drop(columns="dog"), "there is no column for 'dog'"),
        (MODELS["b"].assign(dog=np.nan), "column 'dog': the cell is missing"),
        (MODELS["b"].assign(id=range(150)), "'0' is spelled '000' in another file"),
        (MODELS["b"].assign(id=lambda it: "x" + it.id), "shares no id"),
        (MODELS["b"][["id"]], "no column of predictions"),
    ],
)
def test_a_faulty_file_is_named(table, message):
    table.to_csv("oof/b.csv", index=False)
    told = refusal(f"{FIT} {APPLY}")
    assert "b.csv" in told
    assert message in told
    assert not Path("o.csv").exists()


def test_a_test_file_without_a_model_is_named():
    TESTS["a"].to_csv("test/c.csv", index=False)
    assert "c.csv: left out, since it is named for no model" in run(f"{FIT} {APPLY}")
    outright = "--test test/a.csv --test test/b.csv --test test/c.csv --out out.csv"
    assert "c.csv: the table cannot be paired with a model" in refusal(f"{FIT} {outright}")


def test_a_damaged_blend_is_refused():
    Path("blend.json").write_text((SAVED / "blend-v1.json").read_text().replace("0.75", "0.7"))
    assert "is damaged" in refusal(f"blend --load blend.json {APPLY}")
