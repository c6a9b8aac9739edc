"""Faulty input gets an error that names its place and cause."""

import numpy as np
import pytest
from markets import BELIEFS
from numpy.testing import assert_allclose

from parimutuel import Market, equilibrium, trades

INF, NAN = np.inf, np.nan
FAULTS = [
    ([-0.1, 0.6, 0.5], "negative"),
    ([INF, 0, 0], "infinite"),
    ([NAN, 0.5, 0.5], "partly missing"),
    ([0.5, NAN, 0.5], "partly missing"),
    ([20, 30, 50], "sum to 100"),
    ([0, 0, 0], "sum to 0"),
]


def rows(n_rows=40):
    return np.tile(BELIEFS, (n_rows, 1, 1))


@pytest.mark.parametrize(("belief", "cause"), FAULTS)
@pytest.mark.parametrize("options", [{}, {"eta": INF}, {"wealth": [1, 0, 1]}])
def test_faulty_beliefs_name_the_row_and_agent(belief, cause, options):
    beliefs = rows()
    beliefs[21, 1] = belief
    with pytest.raises(ValueError, match=f"row 21, agent 1: .*{cause}"):
        equilibrium(beliefs, **options)


@pytest.mark.parametrize(("belief", "cause"), FAULTS)
@pytest.mark.parametrize("learn", ["auto", "batch", "online", "none"])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_learning_names_the_faulty_agent(belief, cause, learn, method):
    beliefs = rows()
    beliefs[21, 1] = belief
    named = dict(zip("abc", beliefs.swapaxes(0, 1), strict=True))
    with pytest.raises(ValueError, match=f"row 21, agent 'b': .*{cause}"):
        getattr(Market(learn=learn), method)(named, np.arange(40) % 3)


def test_the_earliest_fault_is_named_across_chunks_and_threads():
    beliefs = rows(90_000)
    beliefs[[50_000, 89_000], 2, 0] = -1
    with pytest.raises(ValueError, match="row 50000, agent 2"):
        equilibrium(beliefs, n_jobs=2)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ([[NAN, NAN], [NAN, NAN]], {}, "row 1 has no equilibrium"),
        ([[NAN, NAN], [0.5, 0.5]], {"wealth": [1, 0]}, "row 1 has no equilibrium"),
        ([[1, 0], [0, 1]], {"eta": INF}, "row 1, agent 1: .*no equilibrium.*every class"),
        ([[0.5, 0.5], [1, 0]], {"eta": [1, INF]}, "row 1, agent 0: .*no equilibrium.*class 1"),
        ([[0, 1], [1, 0]], {"eta": [3, INF]}, "row 1, agent 0: .*no equilibrium"),
    ],
)
def test_rows_without_an_equilibrium(row, options, message):
    with pytest.raises(ValueError, match=message):
        equilibrium([[[0.5, 0.5]] * 2, row], **options)


@pytest.mark.parametrize(
    ("beliefs", "message"),
    [
        (BELIEFS, r"shape \(rows, agents, classes\)"),
        (np.empty((2, 0, 3)), r"shape \(rows, agents, classes\)"),
        ([[[0.5, 0.5], [0.5, 0.5]], [[0.5, 0.5], [1.0]]], "row 1, agent 1"),
        ([[[0.5, 0.5], [0.5, 0.5]], [[0.5, 0.5]]], "row 1 has 1 agents"),
        ([[["a", "b"]]], "real numbers"),
        (rows() + 0j, "complex"),
    ],
)
def test_wrong_shapes_and_types(beliefs, message):
    with pytest.raises(ValueError, match=message):
        equilibrium(beliefs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eta": [1, 0, 1]}, "eta of agent 1"),
        ({"eta": NAN}, "eta of agent 0"),
        ({"eta": [1, 2]}, "each of the 3 agents"),
        ({"wealth": [1, 1, -1]}, "wealth of agent 2"),
        ({"wealth": [0, 0, 0]}, "every wealth is 0"),
        ({"risk_tolerance": 0}, "risk_tolerance"),
        ({"solver": "magic"}, "solver must be one of"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_faulty_options(options, message):
    with pytest.raises(ValueError, match=message):
        equilibrium(rows(), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learn": "magic"}, "learn must be one of"),
        ({"learn": "batch", "eta": INF}, "exponential"),
        ({"learn": "online", "eta": [1, 1, INF]}, "agent 2.*exponential"),
        ({"n_epochs": 0}, "n_epochs"),
        ({"max_agents": 0}, "max_agents"),
        ({"smoothing": 1}, "smoothing"),
        ({"stake": 0}, "stake"),
        ({"tax": 1}, "tax"),
        ({"wealth": {"a": 1}}, "have no names"),
        ({"classes": [0, 1]}, "2 classes"),
        ({"classes": [0, 1, 1]}, "repeat"),
    ],
)
def test_faulty_market_options(options, message):
    with pytest.raises(ValueError, match=message):
        Market(**options).fit(rows(), np.arange(40) % 3)


def test_trades_takes_one_row():
    with pytest.raises(ValueError, match="one row"):
        trades(rows())


def test_rounded_beliefs_are_rescaled():
    assert_allclose(
        equilibrium(rows(1) * [[1.02], [1], [0.97]], eta=3), equilibrium(rows(1), eta=3)
    )


def test_masked_beliefs_abstain():
    masked = np.ma.array(rows(1))
    masked[0, 2] = np.ma.masked
    assert_allclose(equilibrium(masked)[0], BELIEFS[:2].mean(axis=0))
