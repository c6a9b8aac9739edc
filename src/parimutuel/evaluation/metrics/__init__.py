"""The metrics. Importing this package enrols those of every file in it."""

import importlib
import pkgutil

from parimutuel.core.errors import InputError
from parimutuel.evaluation.metric import METRICS, Metric

__all__ = ["METRICS", "Metric", "find_metric"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

_OTHER_NAMES = {
    "log_loss": "log",
    "logloss": "log",
    "roc_auc": "auc",
    "f1_macro": "macro_f1",
    "pinball": "pinball@0.5",
    "f1_samples": "row_f1",
    "ap": "average_precision",
    "matthews_corrcoef": "mcc",
}


def find_metric(name: str) -> Metric:
    """By its name, which may end in a number, as `map@5` does."""
    plain = name.lower().replace("-", "_")
    stem, _, number = _OTHER_NAMES.get(plain, plain).partition("@")
    if not number and stem in METRICS:
        return METRICS[stem]
    for usual, metric in METRICS.items():
        if metric.at and usual.partition("@")[0] == stem:
            if not number.replace(".", "", 1).isdecimal():
                raise InputError(
                    f"{stem} needs a number after it, as in {usual}", advice="see {metric}"
                )
            return metric.at(float(number))
    text = f"the metric must be one of {', '.join(METRICS)}, not {name!r}"
    raise InputError(text, advice="see {metric}")
