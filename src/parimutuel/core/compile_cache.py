"""numba's cache on disk, made so that a fault in it costs a compilation and nothing more."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


class CompileCache(FunctionCache):
    """What cannot be read is compiled and written again; what cannot be written is not kept."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CheckedFiles:
    """Each file of machine code says what it is for, and carries a checksum.

    LLVM would crash on damaged code. And numba writes its index first, so after a failed write
    the index may point to an older file, compiled for other types.
    """

    def __init__(self, files: Any) -> None:
        self._files = files

    def flush(self) -> None:
        self._files.flush()

    def load(self, key: Any) -> Any:
        checksum, packed = self._files.load(key) or (None, b"")
        if checksum != zlib.crc32(packed):
            return None
        version, saved_key, data = pickle.loads(packed)
        return data if (version, saved_key) == (numba.__version__, key) else None

    def save(self, key: Any, data: Any) -> None:
        packed = dumps((numba.__version__, key, data))
        entry = zlib.crc32(packed), packed
        try:
            self._files.save(key, entry)
        except OSError:
            raise
        except Exception:  # Saving reads the index, which must be damaged.
            self.flush()
            self._files.save(key, entry)
