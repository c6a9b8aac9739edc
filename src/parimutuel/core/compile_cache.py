"""A kernel's machine code on disk. A fault there costs a compilation, and nothing more.

numba's own cache is of no use in a folder that cannot be written. Here a file's name says all that
the code depends on, and no path, owner or time does, so that a cache can be built into an image.
"""

import hashlib
import os
import pickle
import sys
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from parimutuel.core.files import replacing


class CompileCache(NullCache):
    """What cannot be read is compiled and written again; what cannot be written is not kept."""

    def __init__(self, function: Any, fingerprint: int) -> None:
        self._function, self._fingerprint = function, fingerprint

    @cached_property
    def _folders(self) -> list[Path]:
        return cache_folders()

    def holds(self, signature: Any) -> bool:
        return any(os.access(path, os.R_OK) for path in self._paths(signature, ".nbc"))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for path in self._paths(sig, ".nbc"):
            with suppress(Exception):  # Unpickling can raise anything.
                contents = path.read_bytes()
                if contents[:4] == _checksum(contents[4:]):  # LLVM would crash on damaged code.
                    # Machine code needs only this, and not the compiler, which is slow to import.
                    rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *pickle.loads(contents[4:]))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if data.library.has_dynamic_globals:  # Addresses in this process.
            return
        packed = dumps(data._reduce())
        with suppress(OSError), replacing(self._to_write(sig, ".nbc")) as draft:
            draft.write_bytes(_checksum(packed) + packed)

    def tally(self, signature: Any) -> int:
        """The sum of all that any process has added for this signature."""
        try:
            return self._paths(signature, ".tally")[-1].stat().st_size
        except OSError:
            return 0

    def add_to_tally(self, signature: Any, count: int) -> None:
        with suppress(OSError), self._to_write(signature, ".tally").open("ab") as marks:
            marks.write(b"|" * count)

    def _to_write(self, signature: Any, ending: str) -> Path:
        self._folders[-1].mkdir(parents=True, exist_ok=True)
        return self._paths(signature, ending)[-1]

    def _paths(self, signature: Any, ending: str) -> list[Path]:
        processor = cpu_target.target_context.codegen().magic_tuple()
        versions = numba.__version__, sys.implementation.cache_tag, getattr(sys, "abiflags", "")
        key = self._fingerprint, [_spelled(it) for it in signature], processor, versions
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        name = f"{self._function.__module__}.{self._function.__name__}-{digest}{ending}"
        return [folder / name for folder in self._folders]


def cache_folders() -> list[Path]:
    """All are read, and the last is written. The user's own serves if the first cannot be."""
    first = Path(__file__).parents[1] / "__pycache__"
    if numba.config.CACHE_DIR:
        first = Path(numba.config.CACHE_DIR, "parimutuel")
    return [first] if can_write(first) else [first, Path(user_cache_dir("parimutuel", False))]


def can_write(folder: Path) -> bool:
    """Whether files can be put in the folder, once it is made."""
    nearest = next(it for it in (folder, *folder.absolute().parents) if os.access(it, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _spelled(kind: Any) -> Any:
    """A numba type in full: its own name leaves out the module of a named tuple."""
    if not isinstance(kind, numba.types.BaseTuple):
        return str(kind)
    return repr(getattr(kind, "instance_class", tuple)), [_spelled(it) for it in kind]


def _checksum(packed: bytes) -> bytes:
    return zlib.crc32(packed).to_bytes(4)
