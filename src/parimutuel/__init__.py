"""Many predictions in, one better prediction out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parimutuel.core.errors import ConvergenceError
    from parimutuel.ensemble.classifier import MarketClassifier
    from parimutuel.market.model import Explanation, Market
    from parimutuel.market.prices import Trades, equilibrium, trades
    from parimutuel.market.utility import Utility

__version__ = "0.1.0"

__all__ = [
    "ConvergenceError",
    "Explanation",
    "Market",
    "MarketClassifier",
    "Trades",
    "Utility",
    "equilibrium",
    "trades",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "ConvergenceError": "core.errors",
    "Explanation": "market.model",
    "Market": "market.model",
    "MarketClassifier": "ensemble.classifier",
    "Trades": "market.prices",
    "Utility": "market.utility",
    "equilibrium": "market.prices",
    "trades": "market.prices",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
