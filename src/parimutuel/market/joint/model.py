"""`JointMarket`: beliefs on parts of an outcome in, coherent prices for the whole out."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import check_count, refuse_first
from parimutuel.core.files import PathLike
from parimutuel.core.parallel import map_chunks, one_blas_thread
from parimutuel.core.state import load_state, save_state
from parimutuel.market.joint import fitting
from parimutuel.market.joint.beliefs import Beliefs, View, as_array
from parimutuel.market.joint.listed_market import ListedMarket
from parimutuel.market.joint.prices import Prices, rows_a_chunk
from parimutuel.market.joint.product_market import ProductMarket
from parimutuel.market.joint.space import Space
from parimutuel.market.rows.dask_arrays import check_dask, cut, is_dask

# From some rows' prices, what is known on them, and their numbers, to a result for each row.
Question = Callable[[Prices, Mask | None, slice], Any]


class JointMarket(fitting.Options):
    """Prices the joint outcomes of several variables, from agents who each know a part.

    For labels, beliefs are an array of shape (rows, agents, labels), each the probability of a 1.
    They can also be a mapping from each agent's name to its frame, with a column named for each
    label that it knows, or `variable=value` for other variables. NaN is an abstention. Fit on
    held-out predictions. Given a Dask array, predictions are lazy.

    Each method that predicts takes two more options. `given` is what is known already: a mapping
    from variables to values, or a table like `Y` with NaN where unknown. `house` is as in `fit`.

    Args:
        variables: Each variable's values, by its name. By default those in `Y`.
        views: For each agent that bets on something other than single variables: a list of
            variables, or a function from the frame of all outcomes to the name of each one's cell,
            None where the agent does not bet. Its beliefs have a column for each cell, by name
            or in sorted order; for an event, whose cells are False and True, one will do.
        parents: Each child label's parent. A child without its parent is ruled out.
        possible: A function from the frame of all outcomes to whether each can happen.
        learn: `"auto"` fits the agents' terms to log loss. `"none"` takes beliefs as they are,
            and needs no fit if `variables` is given; the house is then even.
        risk_tolerance: Each agent's, as a multiple of the house's, for `learn="none"`.
        method: `"equilibrium"` lists the outcomes, up to 65,536 of them, and clears the market
            exactly. `"product"` is linear in the number of variables, and takes no `views`,
            `possible` or `house`. `"auto"` is the product wherever that applies.
        n_jobs: Threads; all cores by default. Results do not depend on it.

    Attributes:
        variables_: Each variable's values, by its name.
        agent_names_: The names, if the beliefs had any.

    Examples:
        >>> market = JointMarket(variables={"rain": [0, 1], "wet": [0, 1]}, parents={"rain": "wet"},
        ...                      learn="none")
        >>> beliefs = [[[0.5, 0.8]]]
        >>> market.predict_proba(beliefs).round(2)
        array([[0.43, 0.75]])
        >>> market.predict_proba(beliefs, given={"wet": 0}).round(2)
        array([[0., 0.]])
    """

    variables_: dict[Any, NDArray[Any]]
    agent_names_: list[Any] | None
    _market: ListedMarket | ProductMarket
    _needs_house: bool

    def fit(self, beliefs: Any, Y: Any, *, house: Any = None) -> Self:
        """Learn afresh, from truths of shape (rows, variables).

        `house` replaces the outcomes' frequencies in `Y` as the knowledge of how variables go
        together. It has an axis for each variable, and is kept; or rows before those, and must
        then be passed with all later beliefs.
        """
        if Y is None:
            raise ValueError("fit needs the truth, Y")
        vars(self).update(vars(self._opened(beliefs, Y.compute() if is_dask(Y) else Y, house)))
        return self

    def predict_proba(self, beliefs: Any, *, given: Any = None, house: Any = None) -> Any:
        """The marginals: shape (rows, labels), or else a (rows, values) for each variable."""
        market = self._ready(beliefs, house)
        space = market._market.space
        kept = 1 if space.is_label.all() else slice(None)

        def marginals(prices: Prices, known: Mask | None, _: slice) -> Floats:
            return prices.marginals(known).transpose(2, 0, 1)[:, :, kept]

        found = market._ask(beliefs, given, house, marginals)
        return found if kept == 1 else [found[:, j, :n] for j, n in enumerate(space.sizes)]

    def predict(self, beliefs: Any, *, given: Any = None, house: Any = None) -> NDArray[Any]:
        """Each row's likeliest whole outcome, of shape (rows, variables)."""
        market = self._ready(beliefs, house)
        decode = market._market.space.decode
        return market._ask(beliefs, given, house, lambda it, known, _: decode(it.likeliest(known)))

    def log_price(self, beliefs: Any, Y: Any, *, given: Any = None, house: Any = None) -> Floats:
        """The log probability of each row's outcome. A variable left out or NaN may be anything."""
        market = self._ready(beliefs, house)
        asked = market._known(Y, "Y", _count_rows(beliefs))
        return market._ask(
            beliefs, given, house, lambda it, known, rows: _log_price(it, asked(rows), known)
        )

    def price(self, beliefs: Any, event: Any, *, given: Any = None, house: Any = None) -> Floats:
        """An event's probability on each row.

        It is a mapping from variables to a value or a set of them; or, if the outcomes can be
        listed, a function from their frame to whether each is in the event.
        """
        market = self._ready(beliefs, house)
        space = market._market.space
        if isinstance(event, Mapping):
            asked = space.allowed_in(event)
            return np.exp(
                market._ask(
                    beliefs, given, house, lambda it, known, _: _log_price(it, asked, known)
                )
            )
        outcomes = getattr(market._market, "outcomes", None)
        among = fitting.outcomes_where(
            space, space.outcomes() if outcomes is None else outcomes, event, "event"
        )

        def share(prices: Prices, known: Mask | None, _: slice) -> Floats:
            listed = prices.listed()
            return np.exp(listed.log_mass(known, among) - listed.log_mass(known))

        return market._ask(beliefs, given, house, share, len(among))

    def sample(
        self,
        beliefs: Any,
        n_samples: int | None = None,
        *,
        given: Any = None,
        house: Any = None,
        random_state: Any = None,
    ) -> NDArray[Any]:
        """Draw outcomes, of shape (rows, variables) or (rows, n_samples, variables)."""
        check_count(n := 1 if n_samples is None else n_samples, "n_samples")
        market, seed = (
            self._ready(beliefs, house),
            np.random.default_rng(random_state).integers(2**63),
        )
        space = market._market.space

        def drawn(prices: Prices, known: Mask | None, rows: slice) -> Any:
            codes = prices.sample(known, n, np.random.default_rng([seed, rows.start]))
            return space.decode(codes[:, 0] if n_samples is None else codes)

        return market._ask(beliefs, given, house, drawn, n * space.is_value.size)

    def importance(self, beliefs: Any, Y: Any, *, house: Any = None) -> Floats:
        """How much the log loss on these rows rises without each agent, with no refitting."""
        market = self._ready(beliefs, house)
        asked = market._known(Y, "Y", _count_rows(beliefs))
        means = [
            market._ask(
                beliefs,
                None,
                house,
                lambda it, _, rows: _log_price(it, asked(rows), None),
                without=i,
            ).mean()
            for i in [None, *range(len(market.wealth_))]
        ]
        return np.asarray(means[0]) - np.array(means[1:], float)

    @property
    def wealth_(self) -> Floats:
        """Each agent's share of the weight."""
        return self._fitted()._market.wealth

    def save(self, path: PathLike) -> None:
        """Write the fitted market as JSON. Functions are saved as their values on the outcomes."""
        save_state(path, "JointMarket", self._to_state())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a market that `save` wrote."""
        return load_state(path, "JointMarket", cls._from_state)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        usual = vars(fitting.Options())
        changed = [
            f"{k}={it!r}" for k, it in self.get_params().items() if repr(it) != repr(usual[k])
        ]
        return f"JointMarket({', '.join(changed)})"

    def _opened(self, beliefs: Any, truth: Any, house: Any) -> Self:
        """A new market, so that `self` changes only on success."""
        market, space = type(self)(**self.get_params()), Space.of(self.variables, truth)
        market.agent_names_ = list(beliefs) if isinstance(beliefs, Mapping) else None
        agents = market.agent_names_ or list(range(as_array(beliefs).shape[1]))
        views, rows = fitting.open_views(self, space, agents), None
        house = house if house is None or hasattr(house, "shape") else np.asarray(house)
        market._needs_house = house is not None and house.ndim != len(space.names)
        if truth is not None:
            rows = Beliefs(beliefs, space, agents, views), space.encode(truth, "Y")
            _check_length(rows[1], "Y", rows[0].n_rows)
            _check_length(house if market._needs_house else rows[1], "house", rows[0].n_rows)
        market._market = fitting.fit(self, space, agents, views, rows, house)
        market.variables_ = dict(zip(space.names, space.values, strict=True))
        return market

    def _ready(self, beliefs: Any, house: Any) -> Self:
        if not hasattr(self, "_market") and self.learn == "none" and self.variables is not None:
            return self._opened(beliefs, None, house)
        return self._fitted()

    def _fitted(self) -> Self:
        if not hasattr(self, "_market"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("this JointMarket is not fitted yet: call fit first")
        return self

    def _known(self, table: Any, what: str, n_rows: int) -> Callable[[slice], Mask | None]:
        space = self._market.space
        if table is None:
            return lambda rows: None
        if isinstance(table, Mapping) and not any(map(np.ndim, table.values())):
            return lambda rows: space.allowed_in(table)
        codes = space.encode(table.compute() if is_dask(table) else table, what)
        _check_length(codes, what, n_rows)
        return lambda rows: space.allowed_by(codes[rows])

    def _ask(
        self,
        beliefs: Any,
        given: Any,
        house: Any,
        question: Question,
        size: int = 0,
        without: int | None = None,
    ) -> Any:
        """The answers for all rows, a chunk at a time. `size` is what a row's answer adds."""
        market, n_rows = self._market, _count_rows(beliefs)
        known_on, house_on = self._known(given, "given", n_rows), self._house(house, n_rows)
        agents = self.agent_names_ or list(range(len(market.wealth)))
        step = rows_a_chunk(market.row_size + size)

        def answer(block: Any, first: int, n_jobs: int | None) -> Any:
            opened = Beliefs(block, market.space, agents, getattr(market, "views", {}))

            def of_chunk(own: slice) -> Any:
                rows, chunk = slice(first + own.start, first + own.stop), opened.take(own)
                chunk = chunk if without is None else chunk.without(without)
                prices, known = market.prices(chunk, house_on(rows)), known_on(rows)
                if known is not None:
                    impossible = np.isneginf(prices.log_mass(known))
                    refuse_first(
                        impossible,
                        lambda t: f"what is given for row {rows.start + t} has been ruled out",
                    )
                return question(prices, known, rows)

            chunks = [slice(t, min(t + step, opened.n_rows)) for t in range(0, opened.n_rows, step)]
            return np.concatenate(map_chunks(of_chunk, chunks, n_jobs))

        if not is_dask(beliefs):
            with one_blas_thread():
                return answer(beliefs, 0, self.n_jobs)
        import dask
        import dask.array as da

        blocks = cut(check_dask(beliefs, "beliefs"), beliefs.chunks[0])
        like = answer(np.asarray(beliefs[:1]), 0, 1)
        sizes, parts = blocks.chunks[0], blocks.to_delayed().ravel()
        return da.concatenate(
            [
                da.from_delayed(
                    dask.delayed(answer)(part, int(end - n), 1), (n, *like.shape[1:]), like.dtype
                )
                for part, n, end in zip(parts, sizes, np.cumsum(sizes), strict=True)
                if n
            ]
        )

    def _house(self, house: Any, n_rows: int) -> Callable[[slice], Any]:
        market = self._market
        if house is None:
            if self._needs_house:
                raise ValueError("the market was fitted with a house for each row; pass house=")
            return lambda rows: None
        if not isinstance(market, ListedMarket):
            raise ValueError("the market was fitted without a house; pass one to fit too")
        house = house if hasattr(house, "shape") else np.asarray(house)
        if house.ndim == len(market.space.names):
            return lambda rows: fitting.house_weights(market, house, None)[:, None]
        _check_length(house, "house", n_rows)
        return lambda rows: fitting.house_weights(market, house, rows)

    def _to_state(self) -> dict[str, Any]:
        market, options = self._fitted()._market, self.get_params() | {"n_jobs": None}
        agents = self.agent_names_ or list(range(len(market.wealth)))
        options["variables"] = self.variables and self.variables_
        options["parents"] = self.parents and dict(self.parents)
        if not isinstance(self.risk_tolerance, Integral | float):
            given = self.risk_tolerance
            options["risk_tolerance"] = (
                dict(given) if isinstance(given, Mapping) else np.asarray(given)
            )
        views = getattr(market, "views", {})
        options["views"] = {agents[i]: view.labels() for i, view in views.items()} or None
        if isinstance(market, ListedMarket) and self.possible is not None:
            options["possible"] = np.isin(np.arange(len(market.space.outcomes())), market.listing)
        return {
            "options": options,
            "variables": self.variables_,
            "names": self.agent_names_,
            "needs_house": self._needs_house,
            "views": {i: view._asdict() for i, view in views.items()},
            "equilibrium" if isinstance(market, ListedMarket) else "product": market.to_state(),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        market = cls(**state["options"])
        market.variables_, market.agent_names_ = state["variables"], state["names"]
        market._needs_house = state["needs_house"]
        space = Space(list(market.variables_), list(market.variables_.values()))
        if "product" in state:
            market._market = ProductMarket.from_state(space, state["product"])
        else:
            views = {i: View(**it) for i, it in state["views"].items()}
            market._market = ListedMarket(space, views, **state["equilibrium"])
        return market


def _log_price(prices: Prices, asked: Any, known: Mask | None) -> Floats:
    both = asked if known is None else asked & known
    return np.minimum(prices.log_mass(both) - prices.log_mass(known), 0)


def _count_rows(beliefs: Any) -> int:
    if isinstance(beliefs, Mapping):
        first: Any = next(iter(beliefs.values()), [])
        n_rows = len(
            first[0] if isinstance(first, list) and first and np.ndim(first[0]) == 2 else first
        )
    else:
        n_rows = as_array(check_dask(beliefs, "beliefs") if is_dask(beliefs) else beliefs).shape[0]
    if not n_rows:
        raise ValueError("the beliefs have no rows")
    return int(n_rows)


def _check_length(table: Any, what: str, n_rows: int) -> None:
    if len(table) != n_rows:
        raise ValueError(f"{what} has {len(table):,} rows, but the beliefs have {n_rows:,}")
