"""The kinds of target, the metrics, and the screen for wild values, which every job shares.

Importing this enrols each kind in `kinds/` and each metric in `metrics/`.
"""

import importlib
import pkgutil

from parimutuel.targets import kinds, metrics


def enrol_all() -> None:
    for package in (kinds, metrics):
        for module in pkgutil.iter_modules(package.__path__):
            importlib.import_module(f"{package.__name__}.{module.name}")


enrol_all()
