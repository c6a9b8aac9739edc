"""The cache of compiled code: a fault in it costs a compilation, and it need not be writable."""

import errno
import os
import shutil
from pathlib import Path

import numba
import pytest
from kernels import start_with

from parimutuel.core import compile_cache

SOURCE = """
from parimutuel.core.jit import kernel

@kernel
def double(x):
    return 2 * x
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(compile_cache, "user_cache_dir", lambda *_: str(tmp_path / "home"))
    return tmp_path / "cache"


@pytest.fixture
def start(tmp_path, cache):
    return lambda source=SOURCE, folder=tmp_path: start_with(source, folder).double


def is_read_from_disk(double, x=21):
    assert repr(double(x)) == repr(2 * x)
    return bool(double.stats.cache_hits)


def zero_the_middle(contents):
    third = len(contents) // 3
    return contents[:third] + bytes(third) + contents[2 * third :]


@pytest.mark.parametrize("spoil", [lambda _: b"", lambda it: it[: len(it) // 2], zero_the_middle])
def test_a_damaged_file_is_written_again(start, cache, spoil):
    assert not is_read_from_disk(start())
    (path,) = cache.rglob("*.nbc")
    path.write_bytes(spoil(path.read_bytes()))
    assert not is_read_from_disk(start())
    assert is_read_from_disk(start())


def test_a_full_disk_loses_only_what_was_being_written(start, cache, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    start()(1.5)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail)
        assert not is_read_from_disk(start())
    assert len(list((cache / "parimutuel").iterdir())) == 1
    assert is_read_from_disk(start(), 1.5)
    assert not is_read_from_disk(start())
    assert is_read_from_disk(start())


def test_a_folder_that_can_no_longer_be_written_is_done_without(start, cache):
    double = start()
    double(1.5)
    shutil.rmtree(cache)
    cache.touch()
    assert not is_read_from_disk(double)


def test_code_is_not_used_for_another_source_or_processor(start, monkeypatch):
    start()(21)
    assert start(SOURCE.replace("2 * x", "3 * x"))(21) == 63
    codegen = type(start().targetctx.codegen())
    monkeypatch.setattr(codegen, "magic_tuple", lambda _: ("another", "processor", ""))
    assert not is_read_from_disk(start())


def test_code_is_used_from_another_place_and_time(start, cache, tmp_path, monkeypatch):
    start()(21)
    moved = shutil.move(cache, tmp_path / "moved")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(moved))
    for path in moved.rglob("*"):
        os.utime(path, (0, 0))
    assert is_read_from_disk(start(folder=tmp_path / "elsewhere"))


def test_a_read_only_folder_is_read_and_new_code_goes_to_the_users(start, tmp_path, monkeypatch):
    start()(21)
    monkeypatch.setattr(compile_cache, "can_write", lambda folder: folder == tmp_path / "home")
    assert is_read_from_disk(start())
    assert not is_read_from_disk(start(), 1.5)
    assert is_read_from_disk(start(), 1.5)
    assert len(list((tmp_path / "home").iterdir())) == 1


def refuse_to_open(monkeypatch, is_refused):
    """As Windows does: `os.access` allows whatever exists, and opening it then fails."""
    really_open = Path.open

    def open_unless_refused(path, mode="r", *args, **kwargs):
        if is_refused(path, mode):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        return really_open(path, mode, *args, **kwargs)

    monkeypatch.setattr(os, "access", lambda path, _: Path(path).exists())
    monkeypatch.setattr(Path, "open", open_unless_refused)


def test_a_folder_that_only_seems_writable_is_found_out(start, cache, tmp_path, monkeypatch):
    start()(21)
    refuse_to_open(monkeypatch, lambda path, mode: path.is_relative_to(cache) and mode != "rb")
    assert compile_cache.cache_folders() == [cache / "parimutuel", tmp_path / "home"]
    assert is_read_from_disk(start())
    assert not is_read_from_disk(start(), 1.5)
    assert is_read_from_disk(start(), 1.5)


def test_code_that_only_seems_readable_is_not_counted_on(start, monkeypatch):
    double = start()
    double(21)
    (signature,) = double.signatures
    assert double._cache.holds(signature)
    refuse_to_open(monkeypatch, lambda path, _: path.suffix == ".nbc")
    assert not double._cache.holds(signature)


def test_trying_a_folder_leaves_no_file_in_it(tmp_path):
    folder = tmp_path / "not" / "yet made"
    assert compile_cache.can_write(folder)
    assert not list(folder.iterdir())


def test_a_file_in_the_way_is_not_a_writable_folder(tmp_path):
    (tmp_path / "file").touch()
    assert not compile_cache.can_write(tmp_path / "file")
    assert not compile_cache.can_write(tmp_path / "file" / "folder")
