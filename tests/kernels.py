"""Kernels as a new process would find them, and as the interpreter runs them."""

import sys
from contextlib import ExitStack, contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from unittest import mock

from parimutuel.core import jit
from parimutuel.core.dispatch import Kernel
from parimutuel.core.interpreter import interpreted


def start_with(source, folder):
    """A fresh module of this source."""
    jit._fingerprint.cache_clear()
    folder.mkdir(exist_ok=True)
    (folder / "some_kernels.py").write_text(source)
    spec = spec_from_file_location("some_kernels", folder / "some_kernels.py")
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(compile(source, spec.origin, "exec"), vars(module))
    return module


def kernels():
    """Each module of the package that has been imported, with each kernel and its name there."""
    modules = [it for name, it in sys.modules.items() if name.startswith("parimutuel.")]
    return [(m, name, it) for m in modules for name, it in vars(m).items() if type(it) is Kernel]


@contextmanager
def interpreting():
    """Interpret all that can be, even if it is compiled. Yields the names of the kernels called."""
    called = set()

    def stand_in(kernel):
        def call(*arguments):
            called.add(kernel.__name__)
            return interpreted(kernel)(*arguments)

        call.choose = lambda _: (call, False)
        return call

    with ExitStack() as patches:
        for module, name, kernel in kernels():
            if kernel.cost:
                patches.enter_context(mock.patch.object(module, name, stand_in(kernel)))
        yield called
