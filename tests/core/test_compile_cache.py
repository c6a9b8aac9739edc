"""A fault in the cache of compiled code costs a compilation, and nothing more."""

import errno
import os
import shutil
import sys
from importlib import import_module

import numba
import pytest

SOURCE = """
from parimutuel.core.jit import kernel

@kernel
def double(x):
    return 2 * x
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def start(tmp_path, cache, monkeypatch):
    """Gives the kernel as a new process would find it."""
    (tmp_path / "doubling.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)

    def start():
        sys.modules.pop("doubling", None)
        return import_module("doubling").double

    return start


def is_read_from_disk(double, x=21):
    assert repr(double(x)) == repr(2 * x)
    return bool(double.stats.cache_hits)


def zero_the_middle(contents):
    third = len(contents) // 3
    return contents[:third] + bytes(third) + contents[2 * third :]


def fill_the_disk(monkeypatch, ending):
    replace = os.replace

    def fail(source, target):
        if str(target).endswith(ending):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail)


@pytest.mark.parametrize("ending", [".nbi", ".nbc"])
@pytest.mark.parametrize("spoil", [lambda _: b"", lambda it: it[: len(it) // 2], zero_the_middle])
def test_a_damaged_file_is_written_again(start, cache, ending, spoil):
    assert not is_read_from_disk(start())
    (path,) = cache.rglob(f"*{ending}")
    path.write_bytes(spoil(path.read_bytes()))
    assert not is_read_from_disk(start())
    assert is_read_from_disk(start())


@pytest.mark.parametrize("ending", [".nbi", ".nbc"])
def test_a_full_disk_loses_only_what_was_being_written(start, ending, monkeypatch):
    start()(1.5)
    with monkeypatch.context() as patch:
        fill_the_disk(patch, ending)
        assert not is_read_from_disk(start())
    assert is_read_from_disk(start(), 1.5)
    assert not is_read_from_disk(start())
    assert is_read_from_disk(start())


def test_a_failed_write_does_not_pass_off_code_for_other_types(start, cache, monkeypatch):
    start()(1.5)
    next(cache.rglob("*.nbi")).write_bytes(b"")
    fill_the_disk(monkeypatch, ".nbc")
    for _ in range(2):
        assert not is_read_from_disk(start())


def test_a_folder_that_can_no_longer_be_written_is_done_without(start, cache):
    double = start()
    shutil.rmtree(cache)
    cache.touch()
    assert not is_read_from_disk(double)
