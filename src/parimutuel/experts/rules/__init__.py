"""The rules, a file each. Importing this package enrols them all in `RULES`."""

import importlib
import pkgutil

from parimutuel.experts.registry import RULES
from parimutuel.experts.rounds import Rule

__all__ = ["RULES", "Rule"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
