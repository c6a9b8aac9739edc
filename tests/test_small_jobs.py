"""A small job is interpreted on its first run, and gives the numbers that machine code gives."""

import os
import pickle
import subprocess
import sys

import pytest
import small_jobs
from experts.tables import ONE_WORKER
from numpy.testing import assert_allclose

from parimutuel.core.dispatch import compiling

pytestmark = ONE_WORKER


@pytest.fixture(scope="module", params=["default", "never"])
def first_run(request, tmp_path_factory):
    """What the jobs give in a new process with an empty cache, under this setting."""
    folder = tmp_path_factory.mktemp("first-run")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder), "PARIMUTUEL_COMPILE": request.param}
    if request.param == "default":
        del environment["PARIMUTUEL_COMPILE"]
    outcomes = folder / "outcomes.pickle"
    strict = ["-W", "error::RuntimeWarning"]  # NumPy warns where machine code is silent.
    command = [sys.executable, *strict, small_jobs.__file__, outcomes]
    subprocess.run(command, env=environment, check=True)
    return pickle.loads(outcomes.read_bytes())


@pytest.mark.parametrize("job", small_jobs.JOBS)
def test_a_small_job_compiles_nothing_and_gives_the_compiled_numbers(first_run, job):
    interpreted, kernels_compiled = first_run[job]
    assert kernels_compiled == []
    with compiling("always"):
        compiled = small_jobs.JOBS[job]()
    for found, expected in zip(interpreted, compiled, strict=True):
        assert found.size
        assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
