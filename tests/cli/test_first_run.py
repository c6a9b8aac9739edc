"""Small jobs compile nothing, and an image can be built with all that the commands compile."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from commands import CLASSES, predictions, refusal, run, wide_table
from experts.tables import ONE_WORKER
from hubs import write_hub
from numpy.testing import assert_allclose

import parimutuel

JOBS = [
    "forecast numbers.csv --target y --time date --interval 90",
    "forecast events.csv --target y --time date --loss log",
    "forecast hub --recalibrate",
    "blend a.csv b.csv --truth truth.csv --id id --target y --test test",
]
PRELUDE = f"""
import json, sys
sys.path.append({str(Path(__file__).parents[1])!r})
from commands import run
from kernels import kernels

def run_jobs(*more):
    for n, job in enumerate({JOBS}):
        run(f"{{job}} --out first_{{n}}.csv")
    for job in more:
        run(job)

def machine_code():
    return sorted({{f"{{name}}{{sig}}" for _, name, it in kernels() for sig in it.signatures}})
"""
ORACLE = """
from parimutuel import oracle
from parimutuel.experts.losses import _each_term

assert oracle([[1.0, 4.0]], [3.0], kind="expert").loss == 1
print(len(_each_term.stats.cache_hits), len(_each_term.stats.cache_misses))
"""


@pytest.fixture
def _tables(folder):
    table, y = wide_table().set_index("date"), np.arange(90) % 3
    table.to_csv("numbers.csv")
    (table.rank() / 41).assign(y=(table.y > table.y.median()) * 1).to_csv("events.csv")
    write_hub()
    Path("test").mkdir()
    for seed, name in enumerate("ab"):
        for place in (folder, folder / "test"):
            predictions(y, 2, seed).to_csv(place / f"{name}.csv", index=False)
    truth = pd.DataFrame({"id": predictions(y, 0, 0).id, "y": np.take(CLASSES, y)})
    truth.to_csv("truth.csv", index=False)


def python(code, **variables):
    environment = {name: it for name, it in (os.environ | variables).items() if it is not None}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=environment, text=True)


@pytest.mark.usefixtures("_tables")
def test_small_jobs_compile_nothing_and_give_the_same_numbers(folder):
    code = PRELUDE + "run_jobs(); print(json.dumps(machine_code()))"
    assert not json.loads(python(code, NUMBA_CACHE_DIR=str(folder), PARIMUTUEL_COMPILE=None))
    for n, job in enumerate(JOBS):
        run(f"{job} --out compiled.csv")
        first, compiled = (
            pd.read_csv(it).select_dtypes("float") for it in (f"first_{n}.csv", "compiled.csv")
        )
        assert first.size
        assert_allclose(first, compiled, rtol=1e-6)


@ONE_WORKER
@pytest.mark.slow
@pytest.mark.usefixtures("_tables")
def test_compile_leaves_the_commands_nothing_to_compile():
    wide_table(60).drop(columns="date").assign(kind=np.arange(60) % 2).to_csv("t.csv", index=False)
    more = (
        "forecast numbers.csv --target y --time date --loss absolute --delay 1 --report r.html",
        "classify t.csv --target kind",
        "regress t.csv --target y",
    )
    code = f"run('compile'); before = machine_code(); run_jobs(*{more})"
    before, after = json.loads(
        python(f"{PRELUDE}{code}; print(json.dumps([before, machine_code()]))")
    )
    assert before == after != []


def test_compile_refuses_when_nothing_would_be_kept(folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder / "file"))
    monkeypatch.setattr("parimutuel.core.compile_cache.user_cache_dir", lambda *_: "file/home")
    assert "set NUMBA_CACHE_DIR" in refusal("compile")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it needs the permissions of POSIX")
def test_a_read_only_install_uses_its_cache_as_another_user():
    with tempfile.TemporaryDirectory() as name:
        built, image = Path(name, "built"), Path(name, "image")
        source = Path(parimutuel.__file__).parent
        shutil.copytree(source, built / "parimutuel", ignore=shutil.ignore_patterns("__pycache__"))
        assert python(ORACLE, PYTHONPATH=str(built), NUMBA_CACHE_DIR=None) == "0 1\n"
        built.rename(image)
        for path in [*image.rglob("*"), image, image.parent]:
            os.utime(path, (0, 0))
            path.chmod(0o555 if path.is_dir() else path.stat().st_mode & 0o444)
        variables = {"HOME": name, "XDG_CACHE_HOME": name, "PARIMUTUEL_COMPILE": None}
        # Root would write regardless. It steps down after the imports, as Python may be its own.
        step_down = "import os; from parimutuel import oracle; os.getuid() or os.setuid(65534)"
        found = python(step_down + ORACLE, PYTHONPATH=str(image), NUMBA_CACHE_DIR=None, **variables)
        assert found == "1 0\n"
