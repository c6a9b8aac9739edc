"""`parimutuel.blend` and `parimutuel.forecast` give from frames what the commands do from files."""

import pickle
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import CLASSES, predictions, read, refusal, summary, wide_table
from numpy.testing import assert_allclose

from parimutuel import InputError, blend, forecast

pytestmark = pytest.mark.usefixtures("folder")

y = np.random.default_rng(0).integers(0, 3, 120)
MODELS = {"a": predictions(y, 2, 1), "b": predictions(y, 1, 2)}
TESTS = {"a": predictions(y[:9], 2, 3), "b": predictions(y[:9], 1, 4)}
TRUTH = pd.DataFrame({"id": MODELS["a"].id, "label": np.take(CLASSES, y)})
LIBRARIES = [(lambda frame: frame, pd.DataFrame), (pl.from_pandas, pl.DataFrame)]


@pytest.mark.parametrize(("convert", "kind"), LIBRARIES)
def test_forecast(convert, kind):
    table = wide_table()
    table.to_csv("t.csv", index=False)
    told = summary("forecast t.csv --target y --time date --out o.csv")
    table["date"] = pd.to_datetime(table["date"])
    result = forecast(convert(table), target="y", time="date")
    assert isinstance(result.predictions, kind)
    assert list(result.predictions["date"]) == list(table["date"])
    assert list(result.predictions["forecast"]) == list(read("o.csv").forecast)
    assert result.summary | {"notes": []} == told | {"notes": []}


@pytest.mark.parametrize(("convert", "kind"), LIBRARIES)
def test_blend(convert, kind):
    TRUTH.to_csv("truth.csv", index=False)
    for name, model in MODELS.items():
        model.to_csv(f"{name}_oof.csv", index=False)
        TESTS[name].to_csv(f"{name}_test.csv", index=False)
    told = summary("blend . --truth truth.csv --id id --target label --test . --out o.parquet")
    held_out, test = ({k: convert(it) for k, it in part.items()} for part in (MODELS, TESTS))
    result = blend(held_out, convert(TRUTH), target="label", id="id", test=test)
    assert isinstance(result.predictions, kind)
    assert list(result.predictions["id"]) == list(TESTS["a"].id)
    assert_allclose(result.predictions[CLASSES], pd.read_parquet("o.parquet")[CLASSES], atol=1e-9)
    assert result.summary.keys() == told.keys()
    assert result.summary["market"] == pytest.approx(told["market"])

    result.save("blend.json")
    assert_allclose(
        blend(load="blend.json", test=test).predictions[CLASSES], result.predictions[CLASSES]
    )


def test_a_result_saves_plots_and_shows_itself():
    wide_table().rename(columns={"good": "<b>_$"}).to_csv("t.csv", index=False)
    result = forecast("t.csv", target="y", time="date")
    with mpl.rc_context({"text.usetex": True}):
        result.save("report.html")
    result.save("o.parquet")
    assert pd.read_parquet("o.parquet").date.dtype.kind == "M"
    assert "<b>_$" in repr(result)
    for page in (Path("report.html").read_text(), result._repr_html_()):
        assert "&lt;b&gt;_$" in page
        assert "<b>_" not in page
    assert len(result.plot().axes) >= 2


def test_a_report_ignores_a_backend_that_jupyter_passes_down(monkeypatch):
    wide_table().to_csv("t.csv", index=False)
    monkeypatch.setenv("MPLBACKEND", "module://not.installed")
    command = ["forecast", "t.csv", "--target", "y", "--time", "date", "--report", "r.html"]
    subprocess.run([sys.executable, "-m", "parimutuel", *command], check=True, capture_output=True)
    assert "<img" in Path("r.html").read_text() or "<svg" in Path("r.html").read_text()


def test_a_fault_is_data_and_is_worded_for_whoever_asked():
    table = wide_table(3).assign(date=["01/02/2024", "02/02/2024", "03/02/2024"])
    table.to_csv("t.csv", index=False)
    for given, source, line in [(table, "table", 1), ("t.csv", "t.csv", 2)]:
        with pytest.raises(InputError, match="date_order='dmy'") as raised:
            forecast(given, target="y", time="date")
        error = pickle.loads(pickle.dumps(raised.value))
        place = error.source, error.line, error.column, error.option
        assert place == (source, line, "date", "date_order")
    assert "--date-order dmy" in refusal("forecast t.csv --target y --time date")


def test_a_table_is_accepted_whatever_the_others_hold():
    """One model knows a class that the truth and the other model do not."""
    wider = MODELS["b"].assign(**{it: MODELS["b"][it] * 0.9 for it in CLASSES}, bird=0.1)
    for models in ({"a": MODELS["a"], "b": wider}, {"b": wider, "a": MODELS["a"]}):
        result = blend(models, TRUTH, target="label", id="id", test=models)
        assert list(result.predictions) == ["id", *CLASSES, "bird"]


def test_an_ignored_column_that_no_table_has_is_noted():
    notes = blend(MODELS, TRUTH, target="label", id="id", ignore="flod").summary["notes"]
    assert any("'flod'" in note for note in notes)


def test_tomorrows_line_may_stop_short_of_its_truth():
    lines = wide_table().to_csv(index=False).splitlines()
    short = lines[-1].rpartition(",")[0]
    Path("t.csv").write_text("\n".join([*lines[:-1], short]))
    assert len(forecast("t.csv", target="y", time="date").predictions) == 40
    Path("t.csv").write_text("\n".join([lines[0], lines[1].rpartition(",")[0], *lines[2:]]))
    with pytest.raises(InputError, match=r"line 2.*short"):
        forecast("t.csv", target="y", time="date")


def test_a_long_table_that_is_nearly_all_gaps_is_refused():
    table = pd.DataFrame({"t": range(4000), "m": [f"e{it}" for it in range(4000)], "v": 1.5})
    with pytest.raises(InputError, match="gaps take room") as raised:
        forecast(table.assign(y=2.5), target="y", time="t", expert="m")
    assert raised.value.option == "expert"


def test_frames_as_pandas_leaves_them(tmp_path, monkeypatch):
    """An old index, classes from `cut`, and paths as Python users write them."""
    options = {"target": "label", "id": "id"}
    usual = blend(MODELS, TRUTH, **options).summary["market"]
    monkeypatch.setenv("HOME", str(tmp_path))
    TRUTH.to_csv(tmp_path / "truth.csv", index=False)
    for name, model in MODELS.items():
        model.reset_index().to_parquet(tmp_path / f"{name}.parquet")
    paths = iter(sorted(tmp_path.glob("*.parquet")))
    assert blend(paths, "~/truth.csv", **options).summary["market"] == usual
    bands = TRUTH.assign(label=pd.cut(y, [-1, 0, 2]))
    result = blend(MODELS["a"][["id", "cat"]], bands, positive="(-1, 0]", **options)
    assert result.summary["classes"] == ["(-1, 0]", "(0, 2]"]


def test_too_little_to_learn_from_is_an_input_error():
    options = {"target": "label", "id": "id"}
    with pytest.raises(InputError, match="at least 2 groups"):
        blend(MODELS, TRUTH.assign(shop=1), group="shop", **options)
    with pytest.raises(InputError, match="no model predicts any"):
        blend(MODELS["a"].assign(**dict.fromkeys(CLASSES, np.nan)), TRUTH, **options)
    unnamed = wide_table().drop(columns="date").set_index(pd.date_range("2024", periods=40))
    with pytest.raises(InputError, match="and one with no name"):
        forecast(unnamed, target="y", time="date")
