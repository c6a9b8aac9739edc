"""Many predictions in, one better prediction out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parimutuel.client.client import Client, ServerError
    from parimutuel.core.errors import ConvergenceError, InputError
    from parimutuel.ensemble.classifier import MarketClassifier
    from parimutuel.ensemble.regressor import AggregatingRegressor
    from parimutuel.evaluation.credit import Credit, credit, near_copies
    from parimutuel.experts.aggregator import Aggregator
    from parimutuel.experts.oracle import Hindsight, oracle
    from parimutuel.experts.replay import Run
    from parimutuel.experts.wagering import WageringPool
    from parimutuel.games.players import Player
    from parimutuel.games.solver import GameSolution, solve_game
    from parimutuel.market.joint.model import JointMarket
    from parimutuel.market.model import Explanation, Market
    from parimutuel.market.prices import Trades, equilibrium, trades
    from parimutuel.market.utility import Utility
    from parimutuel.online.gradient import OnlineGradientClassifier, OnlineGradientRegressor
    from parimutuel.online.guarantee import Guarantee
    from parimutuel.online.h_loss import h_loss, h_loss_scorer
    from parimutuel.online.hierarchical import HierarchicalClassifier
    from parimutuel.online.multikernel import MultiKernelPerceptron
    from parimutuel.online.multitask import MultiTaskPerceptron
    from parimutuel.online.p_norm import PNormPerceptron
    from parimutuel.online.ranker import OnlineRanker
    from parimutuel.online.ridge import OnlineRidge
    from parimutuel.online.to_batch import OnlineToBatch
    from parimutuel.report.forecast_plots import plot_weights
    from parimutuel.report.market_plots import (
        plot_agreement,
        plot_comparison,
        plot_reliability,
        plot_wealth,
    )
    from parimutuel.workflows.blend import blend
    from parimutuel.workflows.forecast import forecast
    from parimutuel.workflows.result import Result

__version__ = "0.2.0"

__all__ = [
    "AggregatingRegressor",
    "Aggregator",
    "Client",
    "ConvergenceError",
    "Credit",
    "Explanation",
    "GameSolution",
    "Guarantee",
    "HierarchicalClassifier",
    "Hindsight",
    "InputError",
    "JointMarket",
    "Market",
    "MarketClassifier",
    "MultiKernelPerceptron",
    "MultiTaskPerceptron",
    "OnlineGradientClassifier",
    "OnlineGradientRegressor",
    "OnlineRanker",
    "OnlineRidge",
    "OnlineToBatch",
    "PNormPerceptron",
    "Player",
    "Result",
    "Run",
    "ServerError",
    "Trades",
    "Utility",
    "WageringPool",
    "blend",
    "credit",
    "equilibrium",
    "forecast",
    "h_loss",
    "h_loss_scorer",
    "near_copies",
    "oracle",
    "plot_agreement",
    "plot_comparison",
    "plot_reliability",
    "plot_wealth",
    "plot_weights",
    "solve_game",
    "trades",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "client.client": "Client ServerError",
    "core.errors": "ConvergenceError InputError",
    "ensemble.classifier": "MarketClassifier",
    "ensemble.regressor": "AggregatingRegressor",
    "evaluation.credit": "Credit credit near_copies",
    "experts.aggregator": "Aggregator",
    "experts.oracle": "Hindsight oracle",
    "experts.replay": "Run",
    "experts.wagering": "WageringPool",
    "games.players": "Player",
    "games.solver": "GameSolution solve_game",
    "market.joint.model": "JointMarket",
    "market.model": "Explanation Market",
    "market.prices": "Trades equilibrium trades",
    "market.utility": "Utility",
    "online.gradient": "OnlineGradientClassifier OnlineGradientRegressor",
    "online.guarantee": "Guarantee",
    "online.h_loss": "h_loss h_loss_scorer",
    "online.hierarchical": "HierarchicalClassifier",
    "online.multikernel": "MultiKernelPerceptron",
    "online.multitask": "MultiTaskPerceptron",
    "online.p_norm": "PNormPerceptron",
    "online.ranker": "OnlineRanker",
    "online.ridge": "OnlineRidge",
    "online.to_batch": "OnlineToBatch",
    "report.forecast_plots": "plot_weights",
    "report.market_plots": "plot_agreement plot_comparison plot_reliability plot_wealth",
    "workflows.blend": "blend",
    "workflows.forecast": "forecast",
    "workflows.result": "Result",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
