"""A kernel's machine code on disk. A fault there costs a compilation, and nothing more.

numba's own cache is of no use in a folder that cannot be written. Here a file's name says all that
the code depends on, and no path, owner or time does, so that a cache can be built into an image.
"""

import hashlib
import pickle
import secrets
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numba
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from parimutuel.core.files import replacing

_CODE = ".nbc"
_TALLY = ".tally"
_CHECKSUM_BYTES = 4

# The numba type of each argument of a call.
Signature = tuple[numba.types.Type, ...]


class CompileCache(NullCache):
    """What cannot be read is compiled and written again; what cannot be written is not kept."""

    def __init__(self, function: Callable[..., object], fingerprint: int) -> None:
        self._function = function
        self._fingerprint = fingerprint

    @cached_property
    def _folders(self) -> list[Path]:
        return cache_folders()

    def holds(self, signature: Signature) -> bool:
        return any(_can_read(path) for path in self._paths(signature, _CODE))

    def load_overload(self, sig: Signature, target_context: BaseContext) -> CompileResult | None:
        for path in self._paths(sig, _CODE):
            with suppress(Exception):  # Unpickling can raise anything.
                contents = path.read_bytes()
                checksum, packed = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
                if checksum == _checksum(packed):  # LLVM would crash on damaged code.
                    # Machine code needs only this, and not the compiler, which is slow to import.
                    rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *pickle.loads(packed))
        return None

    def save_overload(self, sig: Signature, data: CompileResult) -> None:
        if data.library.has_dynamic_globals:  # Addresses in this process.
            return
        packed = dumps(data._reduce())
        with suppress(OSError), replacing(self._to_write(sig, _CODE)) as draft:
            draft.write_bytes(_checksum(packed) + packed)

    def tally(self, signature: Signature) -> int:
        """The sum of all that any process has added for this signature."""
        try:
            return self._paths(signature, _TALLY)[-1].stat().st_size
        except OSError:
            return 0

    def add_to_tally(self, signature: Signature, count: int) -> None:
        """The tally is the file's length, so that processes can add to it with no lock."""
        with suppress(OSError), self._to_write(signature, _TALLY).open("ab") as marks:
            marks.write(b"|" * count)

    def _to_write(self, signature: Signature, ending: str) -> Path:
        self._folders[-1].mkdir(parents=True, exist_ok=True)
        return self._paths(signature, ending)[-1]

    def _paths(self, signature: Signature, ending: str) -> list[Path]:
        processor = cpu_target.target_context.codegen().magic_tuple()
        versions = numba.__version__, sys.implementation.cache_tag, getattr(sys, "abiflags", "")
        argument_types = [_spelled(kind) for kind in signature]
        key = self._fingerprint, argument_types, processor, versions
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        name = f"{self._function.__module__}.{self._function.__name__}-{digest}{ending}"
        return [folder / name for folder in self._folders]


def cache_folders() -> list[Path]:
    """All are read, and the last is written. The user's own serves if the first cannot be."""
    first = Path(__file__).parents[1] / "__pycache__"
    if numba.config.CACHE_DIR:
        first = Path(numba.config.CACHE_DIR, "parimutuel")
    if can_write(first):
        return [first]
    return [first, Path(user_cache_dir("parimutuel", False))]


def can_write(folder: Path) -> bool:
    """Make the folder if need be, and try to write a file in it.

    `os.access` cannot tell, since on Windows it calls every folder writable. `tempfile` believes
    it, and so goes on trying other names there.
    """
    probe = folder / f".{secrets.token_hex(8)}.probe"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe.write_bytes(b"probe")
    except OSError:
        return False
    finally:
        with suppress(OSError):
            probe.unlink()
    return True


def _can_read(path: Path) -> bool:
    try:
        path.open("rb").close()
    except OSError:
        return False
    return True


def _spelled(kind: numba.types.Type) -> object:
    """A numba type in full: its own name leaves out the module of a named tuple."""
    if not isinstance(kind, numba.types.BaseTuple):
        return str(kind)
    tuple_class = getattr(kind, "instance_class", tuple)
    return repr(tuple_class), [_spelled(field) for field in kind]


def _checksum(packed: bytes) -> bytes:
    return zlib.crc32(packed).to_bytes(_CHECKSUM_BYTES)
