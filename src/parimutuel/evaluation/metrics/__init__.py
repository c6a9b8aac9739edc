"""The metrics. Importing this package enrols those of every file in it."""

import importlib
import pkgutil

from parimutuel.evaluation.metric import METRICS, Metric

__all__ = ["METRICS", "Metric"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
