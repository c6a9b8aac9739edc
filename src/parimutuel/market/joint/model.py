"""`JointMarket`: beliefs on parts of an outcome in, coherent prices for the whole out."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import fields
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import as_counts, check_count, check_sample_weight, refuse_first
from parimutuel.core.files import PathLike
from parimutuel.core.parallel import map_chunks, one_blas_thread
from parimutuel.core.state import load_state, save_state
from parimutuel.market.joint import fitting
from parimutuel.market.joint.beliefs import Beliefs, OfOutcomes, View, as_array
from parimutuel.market.joint.listed_market import ListedMarket
from parimutuel.market.joint.prices import Prices, rows_a_chunk
from parimutuel.market.joint.product_market import ProductMarket
from parimutuel.market.joint.space import Space
from parimutuel.market.rows.array_types import DaskArray, Table
from parimutuel.market.rows.dask_arrays import check_dask, cut, is_dask

# From some rows' prices, what is known on them, and their numbers, to a result for each row.
Question = Callable[[Prices, Mask | None, slice], NDArray[Any]]
# From a block of beliefs, its first row's number and the threads to use, to its rows' results.
Answer = Callable[[Table, int, int | None], NDArray[Any]]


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

    def fit(
        self,
        beliefs: Table,
        Y: Table,
        *,
        house: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn afresh, from truths of shape (rows, variables).

        `house` replaces the outcomes' frequencies in `Y` as the knowledge of how variables go
        together. It has an axis for each variable, and is kept; or rows before those, and must
        then be passed with all later beliefs. Only the product form takes a `sample_weight`.
        """
        if Y is None:
            raise ValueError("fit needs the truth, Y")
        opened = self._opened(beliefs, _in_memory(Y), house, sample_weight)
        vars(self).update(vars(opened))
        return self

    def predict_proba(
        self, beliefs: Table, *, given: Table | None = None, house: ArrayLike | None = None
    ) -> Any:
        """The marginals: shape (rows, labels), or else a (rows, values) for each variable."""
        market = self._ready(beliefs, house)
        space = market._market.space
        all_are_labels = space.is_label.all()

        def marginals(prices: Prices, known: Mask | None, _: slice) -> Floats:
            by_row = prices.marginals(known).transpose(2, 0, 1)
            return by_row[:, :, 1] if all_are_labels else by_row

        found = market._ask(beliefs, given, house, marginals)
        if all_are_labels:
            return found
        return [found[:, j, :size] for j, size in enumerate(space.sizes)]

    def predict(
        self, beliefs: Table, *, given: Table | None = None, house: ArrayLike | None = None
    ) -> NDArray[Any]:
        """Each row's likeliest whole outcome, of shape (rows, variables)."""
        market = self._ready(beliefs, house)
        space = market._market.space

        def likeliest(prices: Prices, known: Mask | None, _: slice) -> NDArray[Any]:
            return space.decode(prices.likeliest(known))

        return market._ask(beliefs, given, house, likeliest)

    def log_price(
        self,
        beliefs: Table,
        Y: Table,
        *,
        given: Table | None = None,
        house: ArrayLike | None = None,
    ) -> Floats:
        """The log probability of each row's outcome. A variable left out or NaN may be anything."""
        market = self._ready(beliefs, house)
        return market._ask(beliefs, given, house, market._log_price_of(Y, _count_rows(beliefs)))

    def price(
        self,
        beliefs: Table,
        event: Mapping[Any, Any] | OfOutcomes,
        *,
        given: Table | None = None,
        house: ArrayLike | None = None,
    ) -> Floats:
        """An event's probability on each row.

        It is a mapping from variables to a value or a set of them; or, if the outcomes can be
        listed, a function from their frame to whether each is in the event.
        """
        market = self._ready(beliefs, house)
        space = market._market.space
        if isinstance(event, Mapping):
            asked = space.allowed_in(event)

            def log_price(prices: Prices, known: Mask | None, _: slice) -> Floats:
                return _log_price(prices, asked, known)

            return np.exp(market._ask(beliefs, given, house, log_price))

        if isinstance(market._market, ListedMarket):
            outcomes = market._market.outcomes
        else:
            outcomes = space.outcomes()
        among = fitting.outcomes_where(space, outcomes, event, "event")

        def share(prices: Prices, known: Mask | None, _: slice) -> Floats:
            listed = prices.listed()
            return np.exp(listed.log_mass(known, among) - listed.log_mass(known))

        return market._ask(beliefs, given, house, share, size=len(among))

    def sample(
        self,
        beliefs: Table,
        n_samples: int | None = None,
        *,
        given: Table | None = None,
        house: ArrayLike | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> NDArray[Any]:
        """Draw outcomes, of shape (rows, variables) or (rows, n_samples, variables)."""
        n_draws = 1 if n_samples is None else n_samples
        check_count(n_draws, "n_samples")
        market = self._ready(beliefs, house)
        seed = np.random.default_rng(random_state).integers(2**63)
        space = market._market.space

        def drawn(prices: Prices, known: Mask | None, rows: slice) -> NDArray[Any]:
            codes = prices.sample(known, n_draws, np.random.default_rng([seed, rows.start]))
            return space.decode(codes[:, 0] if n_samples is None else codes)

        return market._ask(beliefs, given, house, drawn, size=n_draws * space.is_value.size)

    def importance(self, beliefs: Table, Y: Table, *, house: ArrayLike | None = None) -> Floats:
        """How much the log loss on these rows rises without each agent, with no refitting."""
        market = self._ready(beliefs, house)
        log_price = market._log_price_of(Y, _count_rows(beliefs))
        with_all = market._ask(beliefs, None, house, log_price).mean()
        without_each = [
            market._ask(beliefs, None, house, log_price, without=agent).mean()
            for agent in range(len(market.wealth_))
        ]
        return np.asarray(with_all) - np.array(without_each, float)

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
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(usual[name])
        ]
        return f"JointMarket({', '.join(changed)})"

    def _opened(
        self,
        beliefs: Table,
        truth: Table | None,
        house: ArrayLike | None,
        sample_weight: ArrayLike | None = None,
        *,
        are_counts: bool = False,
    ) -> Self:
        """A new market, so that `self` changes only on success."""
        market = type(self)(**self.get_params())
        space = Space.of(self.variables, truth)
        market.agent_names_ = list(beliefs) if isinstance(beliefs, Mapping) else None
        agents = market.agent_names_ or list(range(as_array(beliefs).shape[1]))
        views = fitting.open_views(self, space, agents)
        house = None if house is None else _as_house(house)
        market._needs_house = house is not None and fitting.has_rows(house, space)
        history = None
        if truth is not None:
            opened = Beliefs(beliefs, space, agents, views)
            weight = None
            if sample_weight is not None:
                weight = check_sample_weight(sample_weight, opened.n_rows)
                weight = weight if are_counts else as_counts(weight)
            history = fitting.History(opened, space.encode(truth, "Y"), weight)
            _check_length(history.truth, "Y", opened.n_rows)
            if house is not None and market._needs_house:
                _check_length(house, "house", opened.n_rows)
        market._market = fitting.fit(self, space, agents, views, history, house)
        market.variables_ = dict(zip(space.names, space.values, strict=True))
        return market

    def _ready(self, beliefs: Table, house: ArrayLike | None) -> Self:
        """The market to predict with. One that learns nothing, of given variables, needs no fit."""
        if not hasattr(self, "_market") and self.learn == "none" and self.variables is not None:
            return self._opened(beliefs, None, house)
        return self._fitted()

    def _fitted(self) -> Self:
        if not hasattr(self, "_market"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("this JointMarket is not fitted yet: call fit first")
        return self

    def _known(self, table: Table | None, what: str, n_rows: int) -> Callable[[slice], Mask | None]:
        """A function from some rows to the values that the table allows on them."""
        space = self._market.space
        if table is None:
            return lambda rows: None
        is_one_event = isinstance(table, Mapping) and not any(map(np.ndim, table.values()))
        if is_one_event:
            return lambda rows: space.allowed_in(table)
        codes = space.encode(_in_memory(table), what)
        _check_length(codes, what, n_rows)
        return lambda rows: space.allowed_by(codes[rows])

    def _log_price_of(self, truth: Table, n_rows: int) -> Question:
        asked_on = self._known(truth, "Y", n_rows)
        return lambda prices, known, rows: _log_price(prices, asked_on(rows), known)

    def _agents(self) -> list[Any]:
        """Their names, or else their numbers."""
        return self.agent_names_ or list(range(len(self._market.wealth)))

    def _views(self) -> dict[int, View]:
        return self._market.views if isinstance(self._market, ListedMarket) else {}

    def _ask(
        self,
        beliefs: Table,
        given: Table | None,
        house: ArrayLike | None,
        question: Question,
        *,
        size: int = 0,
        without: int | None = None,
    ) -> NDArray[Any]:
        """The answers for all rows, a chunk at a time. `size` is what a row's answer adds."""
        market = self._market
        n_rows = _count_rows(beliefs)
        known_on = self._known(given, "given", n_rows)
        house_on = self._house(house, n_rows)
        agents = self._agents()
        views = self._views()
        step = rows_a_chunk(market.row_size + size)

        def answer(block: Table, first: int, n_jobs: int | None) -> NDArray[Any]:
            opened = Beliefs(block, market.space, agents, views)

            def of_chunk(in_block: slice) -> NDArray[Any]:
                rows = slice(first + in_block.start, first + in_block.stop)
                chunk = opened.take(in_block)
                if without is not None:
                    chunk = chunk.without(without)
                prices = market.prices(chunk, house_on(rows))
                known = known_on(rows)
                if known is not None:
                    impossible = np.isneginf(prices.log_mass(known))
                    refuse_first(
                        impossible,
                        lambda t: f"what is given for row {rows.start + t} has been ruled out",
                    )
                return question(prices, known, rows)

            chunks = [slice(t, min(t + step, opened.n_rows)) for t in range(0, opened.n_rows, step)]
            return np.concatenate(map_chunks(of_chunk, chunks, n_jobs))

        if is_dask(beliefs):
            return _answer_lazily(beliefs, answer)
        with one_blas_thread():
            return answer(beliefs, 0, self.n_jobs)

    def _house(self, house: ArrayLike | None, n_rows: int) -> Callable[[slice], Floats | None]:
        """A function from some rows to the house's weights there; None keeps the market's own."""
        market = self._market
        if house is None:
            if self._needs_house:
                raise ValueError("the market was fitted with a house for each row; pass house=")
            return lambda rows: None
        if not isinstance(market, ListedMarket):
            raise ValueError("the market was fitted without a house; pass one to fit too")
        table = _as_house(house)
        if not fitting.has_rows(table, market.space):
            return lambda rows: fitting.house_weights(market, table, None)[:, None]
        _check_length(table, "house", n_rows)
        return lambda rows: fitting.house_weights(market, table, rows)

    def _to_state(self) -> dict[str, Any]:
        market = self._fitted()._market
        agents = self._agents()
        views = self._views()
        options = self.get_params() | {"n_jobs": None}
        if self.variables:
            options["variables"] = self.variables_
        if self.parents:
            options["parents"] = dict(self.parents)
        if isinstance(self.risk_tolerance, Mapping):
            options["risk_tolerance"] = dict(self.risk_tolerance)
        elif not isinstance(self.risk_tolerance, Integral | float):
            options["risk_tolerance"] = np.asarray(self.risk_tolerance)
        options["views"] = {agents[i]: view.labels() for i, view in views.items()} or None
        if isinstance(market, ListedMarket) and self.possible is not None:
            n_outcomes = len(market.space.outcomes())
            options["possible"] = np.isin(np.arange(n_outcomes), market.listing)
        method = "equilibrium" if isinstance(market, ListedMarket) else "product"
        return {
            "options": options,
            "variables": self.variables_,
            "names": self.agent_names_,
            "needs_house": self._needs_house,
            "views": {i: view._asdict() for i, view in views.items()},
            method: market.to_state(),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        market = cls(**state["options"])
        market.variables_ = state["variables"]
        market.agent_names_ = state["names"]
        market._needs_house = state["needs_house"]
        space = Space(list(market.variables_), list(market.variables_.values()))
        if "product" in state:
            market._market = ProductMarket.from_state(space, state["product"])
        else:
            views = {i: View(**saved) for i, saved in state["views"].items()}
            market._market = ListedMarket(space, views, **state["equilibrium"])
        return market


def _answer_lazily(beliefs: DaskArray, answer: Answer) -> DaskArray:
    """A task for each block of rows, with one thread, since Dask has its own."""
    import dask
    import dask.array as da

    blocks = cut(check_dask(beliefs, "beliefs"), beliefs.chunks[0])
    example = answer(np.asarray(beliefs[:1]), 0, 1)  # For the result's shape and type.
    parts = []
    first = 0
    for block, n_rows in zip(blocks.to_delayed().ravel(), blocks.chunks[0], strict=True):
        if n_rows:
            task = dask.delayed(answer)(block, first, 1)
            parts.append(da.from_delayed(task, (n_rows, *example.shape[1:]), example.dtype))
        first += int(n_rows)
    return da.concatenate(parts)


def _log_price(prices: Prices, asked: Mask | None, known: Mask | None) -> Floats:
    both = asked if known is None else cast(Mask, asked) & known
    return np.minimum(prices.log_mass(both) - prices.log_mass(known), 0)


def _in_memory(table: Table) -> Table:
    return table.compute() if is_dask(table) else table


def _as_house(house: ArrayLike) -> fitting.House:
    """An array is left as it is, since one with rows may be large and lazy."""
    return cast(fitting.House, house) if hasattr(house, "shape") else np.asarray(house)


def _count_rows(beliefs: Table) -> int:
    if isinstance(beliefs, Mapping):
        table: Table = next(iter(beliefs.values()), [])
        is_list_of_tables = isinstance(table, list) and len(table) > 0 and np.ndim(table[0]) == 2
        n_rows = len(table[0] if is_list_of_tables else table)
    else:
        if is_dask(beliefs):
            check_dask(beliefs, "beliefs")
        n_rows = as_array(beliefs).shape[0]
    if not n_rows:
        raise ValueError("the beliefs have no rows")
    return int(n_rows)


def _check_length(table: Sized, what: str, n_rows: int) -> None:
    if len(table) != n_rows:
        raise ValueError(f"{what} has {len(table):,} rows, but the beliefs have {n_rows:,}")
