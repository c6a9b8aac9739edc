"""From a joint market's options and rows to the market that prices them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import as_floats, check_choice, listed, refuse_first
from parimutuel.core.parallel import at_most_rows
from parimutuel.market.joint import product_learning
from parimutuel.market.joint.beliefs import Beliefs, OfOutcomes, View
from parimutuel.market.joint.listed_market import ListedMarket, count_house
from parimutuel.market.joint.product_market import ProductMarket
from parimutuel.market.joint.space import UNKNOWN, Codes, Space

# The fit takes a random sample of the rows, if rows × outcomes come to more than this.
_MOST_PRICES = 2 * 10**6
_LEAST_ROWS = 200
_LARGEST_TOLERANCE = 1000

# The house's probabilities: an axis for each variable, with or without rows before those.
House = NDArray[Any]


class History(NamedTuple):
    """The rows that a fit learns from."""

    beliefs: Beliefs
    truth: Codes
    weight: Floats | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class Options:
    variables: Mapping[Any, Any] | None = None
    views: Mapping[Any, OfOutcomes] | None = None
    parents: Mapping[Any, Any] | None = None
    possible: OfOutcomes | None = None
    learn: str = "auto"
    risk_tolerance: ArrayLike | Mapping[Any, float] = 1.0
    method: str = "auto"
    n_jobs: int | None = None


def open_views(options: Options, space: Space, agents: list[Any]) -> dict[int, View]:
    views = options.views or {}
    unknown = [name for name in views if name not in agents]
    if unknown:
        raise ValueError(f"views has {listed(unknown)}, but the agents are {listed(agents)}")
    return {agents.index(name): View.of(view, space, name) for name, view in views.items()}


def fit(
    options: Options,
    space: Space,
    agents: list[Any],
    views: dict[int, View],
    history: History | None,
    house: House | None,
) -> ListedMarket | ProductMarket:
    """With no history, nothing is learned."""
    check_choice(options.learn, ["auto", "none"], "learn")
    check_choice(options.method, ["auto", "equilibrium", "product"], "method")
    parents = _parents(options, space)
    needs_listing = (
        bool(views) or house is not None or options.possible is not None or options.learn == "none"
    )
    if needs_listing and options.method == "product":
        raise ValueError('method="product" always learns, and takes no views, house or possible')
    if history:
        _check_truth(space, history.truth, parents)
    if history and not needs_listing and options.method != "equilibrium":
        weight = np.ones(len(history.truth)) if history.weight is None else history.weight
        return product_learning.learn(
            space, history.beliefs.take, history.truth, len(agents), parents, options.n_jobs, weight
        )
    if history and history.weight is not None:
        raise ValueError('sample_weight is for method="product", with no views, house or possible')

    listing = _listing(options, space, parents)
    market = ListedMarket(
        space,
        views,
        listing,
        house=np.ones(len(listing)),
        risk_tolerance=_tolerances(options, agents),
        power=np.ones(len(agents)),
        smoothing=np.zeros(len(agents)),
    )
    if house is not None and not has_rows(house, space):
        market = replace(market, house=house_weights(market, house, None))
    return _fit_listed(options, market, history, house) if history else market


def _fit_listed(
    options: Options, market: ListedMarket, history: History, house: House | None
) -> ListedMarket:
    truth = _positions(market.space, market.listing, history.truth)
    if house is None:
        market = replace(market, house=count_house(market.outcomes, truth))
    if options.learn == "none":
        return market
    n_outcomes = len(market.listing)
    chosen = at_most_rows(len(truth), max(_LEAST_ROWS, _MOST_PRICES // n_outcomes))
    if house is None:  # Each row's own outcome is taken out, or the house would look too good.
        is_own = np.arange(n_outcomes)[:, None] == truth[chosen]
        weights = market.house[:, None] - is_own
    elif has_rows(house, market.space):
        weights = house_weights(market, house, chosen)
    else:
        weights = market.house[:, None]
    return market.learn(history.beliefs.take(chosen), truth[chosen], weights)


def has_rows(house: House, space: Space) -> bool:
    """Whether the house differs from row to row."""
    return house.ndim != len(space.names)


def house_weights(market: ListedMarket, house: House, rows: slice | Integers | None) -> Floats:
    """For the outcomes listed, and unless `rows` is None, with those rows last."""
    shape = tuple(market.space.sizes.tolist())
    table = as_floats(house if rows is None else house[rows], "house")
    given_shape = table.shape if rows is None else table.shape[1:]
    if given_shape != shape:
        raise ValueError(
            f"house must have shape {shape}, or rows before that, not {np.shape(house)}"
        )
    weights = table.reshape(-1, np.prod(shape))[:, market.listing].T
    are_probabilities = np.isfinite(weights).all() and (weights >= 0).all()
    if not are_probabilities or not weights.any(axis=0).all():
        raise ValueError("house must hold probabilities, and give some to a possible outcome")
    return weights[:, 0] if rows is None else weights


def outcomes_where(space: Space, outcomes: Integers, test: OfOutcomes, what: str) -> Mask:
    found = np.asarray(test(space.as_frame(outcomes)) if callable(test) else test)
    if found.shape != (len(outcomes),) or found.dtype != bool:
        raise ValueError(f"{what} must give True or False for each row of the frame of outcomes")
    return found


def _parents(options: Options, space: Space) -> dict[int, int]:
    parents = {
        space.index(child): space.index(parent)
        for child, parent in (options.parents or {}).items()
        if parent is not None
    }
    if not space.is_label[[*parents, *parents.values()]].all():
        raise ValueError("parents is for labels, whose values are 0 and 1")
    for child in parents:
        above = child
        path = set()
        while above in parents:
            if above in path:
                raise ValueError(f"the label {space.names[above]!r} is among its own parents")
            path.add(above)
            above = parents[above]
    return parents


def _check_truth(space: Space, truth: Codes, parents: dict[int, int]) -> None:
    refuse_first(truth == UNKNOWN, lambda t, j: f"row {t} of Y has no value for {space.names[j]!r}")
    children = list(parents)
    above = list(parents.values())
    refuse_first(
        truth[:, children] > truth[:, above],
        lambda t, n: f"row {t} of Y has {space.names[children[n]]!r} without its parent",
    )


def _listing(options: Options, space: Space, parents: dict[int, int]) -> Integers:
    """The positions, among all outcomes, of those that are not ruled out."""
    outcomes = space.outcomes()
    is_possible = (outcomes[:, list(parents)] <= outcomes[:, list(parents.values())]).all(axis=1)
    if options.possible is not None:
        is_possible &= outcomes_where(space, outcomes, options.possible, "possible")
    if not is_possible.any():
        raise ValueError("every outcome is ruled out")
    return np.flatnonzero(is_possible)


def _positions(space: Space, listing: Integers, truth: Codes) -> Integers:
    numbers = np.ravel_multi_index(tuple(truth.T), tuple(space.sizes))
    refuse_first(~np.isin(numbers, listing), lambda t: f"row {t} of Y has been ruled out")
    return np.searchsorted(listing, numbers)


def _tolerances(options: Options, agents: list[Any]) -> Floats:
    given = options.risk_tolerance
    if isinstance(given, Mapping):
        given = [given.get(name, np.nan) for name in agents]
    values = as_floats(given, "risk_tolerance")
    are_in_range = ((values > 0) & (values <= _LARGEST_TOLERANCE)).all()
    if values.shape not in {(), (len(agents),)} or not are_in_range:
        raise ValueError(
            f"risk_tolerance must be above 0 and at most {_LARGEST_TOLERANCE:,}: "
            "one, or one an agent"
        )
    return np.broadcast_to(values, len(agents)).copy()
