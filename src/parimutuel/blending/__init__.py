"""One `Blender` protocol, and a file for each kind of target. Importing this enrols them all."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
