"""When a kernel is interpreted, when it is compiled, and that its arithmetic is the same."""

import logging
import pickle

import numba
import numpy as np
import pytest
from kernels import start_with
from numpy.testing import assert_allclose

from parimutuel.cli.output import announce_compiling
from parimutuel.core.dispatch import compiling, current_policy
from parimutuel.core.interpreter import interpreted
from parimutuel.core.parallel import map_chunks

SOURCE = """
import math
from numba.extending import intrinsic
from parimutuel.core.dispatch import Cost, interpretable
from parimutuel.core.jit import inlined, kernel

ZERO = 0.0

@interpretable(lambda seconds, calls: Cost(seconds, 4, calls))
@kernel
def work(seconds, calls):
    return seconds

@intrinsic
def same(typing, x):
    return x(x), lambda context, builder, signature, values: values[0]

@interpretable(lambda x: Cost(0, 4))
@kernel
def special(x):
    return same(x)

@inlined
def ratio(x, y):
    return x / y

@kernel
def edges(x, n):
    logs = math.log(x), math.log1p(x), math.sqrt(x), math.exp(x), math.sinh(x), math.expm1(x)
    return (*logs, x**2, ratio(1.0, ZERO), ratio(n, x), 1 / float(n), max(x, 0.0) / 0.0)
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("PARIMUTUEL_COMPILE")
    return lambda: start_with(SOURCE, tmp_path)


def compiles(work, seconds, calls=1):
    assert work(float(seconds), calls) == seconds
    return bool(work.signatures)


def test_small_calls_are_interpreted_until_they_add_up(start):
    work = start().work
    assert [compiles(work, 1) for _ in range(6)] == [False] * 4 + [True] * 2


@pytest.mark.parametrize(("seconds", "calls"), [(5, 1), (0.1, 100)])
def test_a_large_job_is_compiled_at_once_and_then_serves_a_small_one(start, seconds, calls):
    assert compiles(start().work, seconds, calls)
    assert compiles(start().work, 0)


def test_a_job_that_is_run_often_is_compiled_in_the_end(start):
    assert [compiles(start().work, 3) for _ in range(5)] == [False] * 4 + [True]


def test_the_policy_can_be_set(start, monkeypatch):
    with compiling("always"):
        assert compiles(start().work, 0)
    monkeypatch.setenv("PARIMUTUEL_COMPILE", "never")
    assert not compiles(start().work, 100)
    monkeypatch.setenv("PARIMUTUEL_COMPILE", "yes")
    with pytest.raises(ValueError, match="must be auto, always or never, not 'yes'"):
        compiles(start().work, 0)


@pytest.mark.usefixtures("start")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_job_of_several_chunks_is_compiled_whatever_the_threads(n_jobs):
    assert map_chunks(lambda _: current_policy(), [slice(1)], n_jobs) == ["auto"]
    assert map_chunks(lambda _: current_policy(), [slice(1)] * 2, n_jobs) == ["always"] * 2


def test_an_intrinsic_with_no_plain_form_is_compiled(start):
    special = start().special
    assert special(2.0) == 2
    assert special.signatures


def test_the_interpreter_has_the_arithmetic_of_machine_code(start):
    edges = start().edges
    for x in (0.0, -0.0, -1.0, -2.0, 0.3, 1e-310, 1e3, 1e200, np.inf, -np.inf, np.nan):
        assert_allclose(interpreted(edges)(x, 0), edges(x, 0), rtol=1e-14)


def test_a_kernel_is_pickled_by_name(start):
    work = start().work
    assert pickle.loads(pickle.dumps(work)) is work


def test_the_terminal_is_told_once_and_only_of_compiling(start, capsys, monkeypatch):
    for name in ("handlers", "propagate", "level"):
        logger = logging.getLogger("parimutuel.compiling")
        monkeypatch.setattr(logger, name, getattr(logger, name))
    announce_compiling()
    module = start()
    module.work(0.0, 1)
    assert not capsys.readouterr().err
    module.work(5.0, 1)
    module.special(1.0)
    assert capsys.readouterr().err.count("Compiling") == 1
    announce_compiling()
    assert compiles(start().work, 5)
    assert not capsys.readouterr().err
