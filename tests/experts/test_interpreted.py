"""The interpreter gives the forecasts that machine code gives, and hands over to it."""

import os
import subprocess
import sys

import numpy as np
import pytest
from experts.tables import LEVELS, ONE_WORKER, each_setup, make_table
from kernels import interpreting
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Aggregator

pytestmark = ONE_WORKER

SERVICE = """
import numpy as np
from parimutuel import Aggregator
from parimutuel.core import dispatch
from parimutuel.experts.loop import play

dispatch._PATIENCE = 0.01
rounds, aggregator = np.random.default_rng(0).normal(size=(200, 4)), Aggregator(rule="mlpol")
for *forecasts, y in rounds:
    aggregator.update(forecasts, y)
    print(len(play.signatures), end="")
whole = Aggregator(rule="mlpol")
whole.run(rounds[:, :3], rounds[:, 3])
np.testing.assert_allclose(aggregator.weights(), whole.weights(), rtol=1e-10)
"""


def assert_paths_agree(options, forecasts, y, **timing):
    with interpreting() as called:
        found = Aggregator(**options).run(forecasts, y, **timing)
    assert "play" in called
    compiled = Aggregator(**options).run(forecasts, y, **timing)
    assert_allclose(found.forecasts, compiled.forecasts, rtol=1e-8)
    assert_allclose(found.weights, compiled.weights, atol=1e-8)
    assert_array_equal(found.wild_forecasts, compiled.wild_forecasts)
    assert_array_equal(found.wild_truths, compiled.wild_truths)
    assert found.loss == pytest.approx(compiled.loss, rel=1e-8)
    return compiled


@each_setup
@pytest.mark.parametrize("timing", [{}, {"series": np.arange(60) % 3, "delay": 1}])
def test_every_rule(options, timing):
    assert_paths_agree(options, *make_table(**options, asleep=0.2 if timing else 0), **timing)


@pytest.mark.parametrize("loss", ["absolute", "percentage", lambda x, y: abs(x - y) ** 1.5])
def test_the_other_losses(loss):
    assert_paths_agree({"loss": loss}, *make_table())


@pytest.mark.parametrize("options", [{}, {"loss": "pinball", "quantiles": LEVELS}])
@pytest.mark.parametrize("scale", [1e-160, 1, 1e100])
def test_zeros_copies_and_wild_numbers_at_any_scale(options, scale):
    forecasts, y = make_table(**options)
    forecasts[:3], y[:3], forecasts[:, 3], forecasts[10] = 0, 0, forecasts[:, 2], np.nan
    forecasts[30, 0], y[40] = -999, 9999
    forecasts *= scale
    forecasts[35, 1] = 1e300
    assert assert_paths_agree(options, forecasts, y * scale).wild_forecasts[35, 1]


@pytest.mark.parametrize("loss", ["log", "brier"])
def test_experts_who_are_certain_and_wrong(loss):
    forecasts, y = make_table(loss=loss)
    forecasts[::4] = np.eye(3)[[0, 0, 0, 1]]
    assert_paths_agree({"loss": loss}, forecasts, y)


def test_a_service_ends_up_compiled(tmp_path):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PARIMUTUEL_COMPILE": "auto"}
    compiled = subprocess.check_output([sys.executable, "-c", SERVICE], env=cold, text=True)
    assert compiled.startswith("0" * 10)
    assert compiled.endswith("1" * 10)
