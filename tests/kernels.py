"""Kernels as a new process would find them."""

import sys
from importlib.util import module_from_spec, spec_from_file_location

from parimutuel.core import jit


def start_with(source, folder):
    """A fresh module of this source."""
    jit._fingerprint.cache_clear()
    folder.mkdir(exist_ok=True)
    (folder / "some_kernels.py").write_text(source)
    spec = spec_from_file_location("some_kernels", folder / "some_kernels.py")
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(compile(source, spec.origin, "exec"), vars(module))
    return module
