"""From a joint market's options and rows to the market that prices them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import as_floats, check_choice, listed, refuse_first
from parimutuel.core.parallel import at_most_rows
from parimutuel.market.joint import product_learning
from parimutuel.market.joint.beliefs import Beliefs, View
from parimutuel.market.joint.listed_market import ListedMarket, count_house
from parimutuel.market.joint.product_market import ProductMarket
from parimutuel.market.joint.space import UNKNOWN, Space

OfOutcomes = Callable[[Any], Any] | ArrayLike
# The fit takes a random sample of the rows, if rows × outcomes come to more than this.
_MOST_PRICES, _LEAST_ROWS = 2 * 10**6, 200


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
    if strangers := [name for name in options.views or {} if name not in agents]:
        raise ValueError(f"views has {listed(strangers)}, but the agents are {listed(agents)}")
    return {
        agents.index(name): View.of(it, space, name) for name, it in (options.views or {}).items()
    }


def fit(
    options: Options,
    space: Space,
    agents: list[Any],
    views: dict[int, View],
    rows: tuple[Beliefs, Any] | None,
    house: Any,
) -> ListedMarket | ProductMarket:
    """`rows` holds the beliefs and the truth's positions; with none, nothing is learned."""
    check_choice(options.learn, ["auto", "none"], "learn")
    check_choice(options.method, ["auto", "equilibrium", "product"], "method")
    parents = _parents(options, space)
    needs_listing = (
        bool(views) or house is not None or options.possible is not None or options.learn == "none"
    )
    if needs_listing and options.method == "product":
        raise ValueError('method="product" always learns, and takes no views, house or possible')
    if rows:
        _check_truth(space, rows[1], parents)
    if rows and not needs_listing and options.method != "equilibrium":
        return product_learning.learn(
            space, rows[0].take, rows[1], len(agents), parents, options.n_jobs
        )

    listing, ones = _listing(options, space, parents), np.ones(len(agents))
    tolerances = _tolerances(options, agents)
    market = ListedMarket(space, views, listing, np.ones(len(listing)), tolerances, ones, 0 * ones)
    if is_fixed := house is not None and np.ndim(house) == len(space.names):
        market = replace(market, house=house_weights(market, house, None))
    if not rows:
        return market
    beliefs, truth = rows[0], _positions(space, listing, rows[1])
    if house is None:
        market = replace(market, house=count_house(market.outcomes, truth))
    if options.learn == "none":
        return market
    chosen = at_most_rows(len(truth), max(_LEAST_ROWS, _MOST_PRICES // len(listing)))
    weights = (
        market.house[:, None] if is_fixed or house is None else house_weights(market, house, chosen)
    )
    if house is None:  # Each row's own outcome is taken out, or the house would look too good.
        weights = weights - (np.arange(len(listing))[:, None] == truth[chosen])
    return market.learn(beliefs.take(chosen), truth[chosen], weights)


def house_weights(market: ListedMarket, house: Any, rows: Any) -> Floats:
    """For the outcomes listed, and unless `rows` is None, with those rows last."""
    shape = tuple(market.space.sizes.tolist())
    table = as_floats(house if rows is None else house[rows], "house")
    if table.shape[rows is not None :] != shape:
        raise ValueError(
            f"house must have shape {shape}, or rows before that, not {np.shape(house)}"
        )
    weights = table.reshape(-1, np.prod(shape))[:, market.listing].T
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any(axis=0).all()):
        raise ValueError("house must hold probabilities, and give some to a possible outcome")
    return weights[:, 0] if rows is None else weights


def outcomes_where(space: Space, outcomes: Integers, test: Any, what: str) -> Any:
    found = np.asarray(test(space.as_frame(outcomes)) if callable(test) else test)
    if found.shape != (len(outcomes),) or found.dtype != bool:
        raise ValueError(f"{what} must give True or False for each row of the frame of outcomes")
    return found


def _parents(options: Options, space: Space) -> dict[int, int]:
    given = {child: it for child, it in (options.parents or {}).items() if it is not None}
    parents = {space.index(child): space.index(parent) for child, parent in given.items()}
    if not space.is_label[[*parents, *parents.values()]].all():
        raise ValueError("parents is for labels, whose values are 0 and 1")
    for child in parents:
        above, path = child, set()
        while above in parents:
            if above in path:
                raise ValueError(f"the label {space.names[above]!r} is among its own parents")
            path.add(above)
            above = parents[above]
    return parents


def _check_truth(space: Space, truth: Any, parents: dict[int, int]) -> None:
    refuse_first(truth == UNKNOWN, lambda t, j: f"row {t} of Y has no value for {space.names[j]!r}")
    children, above = list(parents), list(parents.values())
    refuse_first(
        truth[:, children] > truth[:, above],
        lambda t, n: f"row {t} of Y has {space.names[children[n]]!r} without its parent",
    )


def _listing(options: Options, space: Space, parents: dict[int, int]) -> Integers:
    outcomes = space.outcomes()
    is_possible = (outcomes[:, list(parents)] <= outcomes[:, list(parents.values())]).all(axis=1)
    if options.possible is not None:
        is_possible &= outcomes_where(space, outcomes, options.possible, "possible")
    if not is_possible.any():
        raise ValueError("every outcome is ruled out")
    return np.flatnonzero(is_possible)


def _positions(space: Space, listing: Integers, truth: Any) -> Integers:
    numbers = np.ravel_multi_index(tuple(truth.T), tuple(space.sizes))
    refuse_first(~np.isin(numbers, listing), lambda t: f"row {t} of Y has been ruled out")
    return np.searchsorted(listing, numbers)


def _tolerances(options: Options, agents: list[Any]) -> Floats:
    given = options.risk_tolerance
    if isinstance(given, Mapping):
        given = [given.get(name, np.nan) for name in agents]
    values = as_floats(given, "risk_tolerance")
    if values.shape not in {(), (len(agents),)} or not ((values > 0) & (values <= 1000)).all():
        raise ValueError("risk_tolerance must be above 0 and at most 1,000: one, or one an agent")
    return np.broadcast_to(values, len(agents)).copy()
