"""For the same history, a contest publishes what `blend` or `forecast` writes."""

import numpy as np
import pandas as pd
import pytest
from hosted import Hosted
from kinds import COLUMNS, METRICS, MODELS, make_rows
from numpy.testing import assert_allclose

import parimutuel

PLACES = [f"place-{n}" for n in range(12)]


def numbers(table, kind):
    return table.iloc[:, -len(COLUMNS[kind]) :].to_numpy(float)


def blended(past, new, metric, **options):
    held_out = {name: pd.concat(rows.models[name] for rows in past) for name in MODELS}
    truth = pd.concat(rows.truth for rows in past)
    return parimutuel.blend(
        held_out, truth, target=new.targets, metric=metric, test=new.models, **options
    ).predictions


@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        ("number", "rmse"),
        ("number", "mae"),
        ("quantiles", "wis"),
        ("classes", "log"),
        ("classes", "accuracy"),
        ("labels", "log"),
    ],
)
def test_rounds_of_new_questions_are_blended(kind, metric):
    hosted = Hosted(kind, entrants=MODELS, score=metric)
    *past, new = [make_rows(kind, 80, seed) for seed in range(3)]
    if kind == "number":
        past[0].models["a"].loc[3, "guess"] = new.models["b"].loc[5, "guess"] = -999
        past[1].truth.loc[7, "truth"] = 99999
    for number, rows in enumerate([*past, new]):
        hosted.play(f"r{number}", rows.truth, rows.models)
    expected = blended(past, new, metric, like=new.models["a"])
    assert_allclose(numbers(hosted.market("r2"), kind), numbers(expected, kind), atol=1e-6)


def test_errors_that_are_shared_cancel_although_ids_recur():
    """Every round numbers its rows from 0, and those are no series."""
    hosted = Hosted("number", entrants="abc")
    random = np.random.default_rng(0)
    rounds = []
    for number in range(3):
        y, shared = random.normal(50, 10, 150), random.normal(0, 4, 150)
        truth = pd.DataFrame({"id": range(150), "truth": y})
        answers = {
            name: truth[["id"]].assign(guess=y + share * shared + random.normal(0, 0.5, 150))
            for name, share in {"a": 1, "b": 2, "c": 3}.items()
        }
        hosted.play(f"r{number}", truth, answers)
        rounds.append((truth, answers))
    error = np.sqrt(np.mean((hosted.market("r2").prediction - y) ** 2))
    assert error < 1.5  # No weighted mean comes under the best entrant's 4.


def test_a_fixed_test_set_is_blended_from_its_public_rows():
    hosted = Hosted("number", entrants=MODELS, fixed=True)
    rows = make_rows("number", 200, seed=0)
    is_public = np.arange(200) < 90
    hosted.open("r1", rows.truth[["id"]])
    hosted.truth("r1", rows.truth.assign(usage=np.where(is_public, "public", "private")))
    for name, table in rows.models.items():
        hosted.submit(name, "r1", table)
    hosted.close("r1")
    expected = parimutuel.blend(
        rows.models, rows.truth[is_public], target="truth", metric="mse", test=rows.models
    )
    assert_allclose(hosted.market("r1").prediction, expected.predictions.truth)


@pytest.mark.parametrize("kind", ["number", "quantiles", "classes"])
@pytest.mark.parametrize("delay", [0, 2])
def test_series_are_followed_as_forecast_does(kind, delay):
    """The truth comes `delay` rounds late. One entrant joins late, and another leaves."""
    hosted = Hosted(kind, entrants=MODELS, score=METRICS[kind])
    levels = 5 * np.random.default_rng(9).normal(size=(len(PLACES), len(COLUMNS[kind])))
    levels = levels if kind == "classes" else levels[:, :1]
    rounds = [make_rows(kind, len(PLACES), seed, levels) for seed in range(7)]
    lines = []
    for number, rows in enumerate(rounds):
        truth = rows.truth.assign(id=PLACES)
        hosted.open(f"r{number}", truth[["id"]])
        for name in "abcd" if number < 4 else "abce":
            answers = rows.models[name].assign(id=PLACES)
            hosted.submit(name, f"r{number}", answers)
            lines.append(answers.merge(truth).assign(model=name, day=number))
        hosted.close(f"r{number}")
        if number >= delay:
            hosted.truth(f"r{number - delay}", rounds[number - delay].truth.assign(id=PLACES))

    written = parimutuel.forecast(
        pd.concat(lines),
        target="truth",
        time="day",
        key="id",
        expert="model",
        delay=delay,
        metric=METRICS[kind],
    ).predictions
    for number in range(1, len(rounds)):
        expected = written[written.day == number].set_index("id").loc[PLACES]
        published = hosted.market(f"r{number}")
        assert_allclose(numbers(published, kind), numbers(expected, kind), atol=1e-6)
