"""The kinds of target that a contest can have, a file each. Importing this enrols them all."""

import importlib
import pkgutil

from parimutuel.server.kinds.kind import KINDS, Kind

__all__ = ["KINDS", "Kind"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
