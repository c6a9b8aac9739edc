"""From a market's options and rows to its terms, by whichever way it learns."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, log, log_softmax
from parimutuel.core.checks import as_counts, check_choice, check_count, check_range
from parimutuel.core.parallel import one_blas_thread
from parimutuel.market.agents import Names, log_shares, make_agents, per_agent, require
from parimutuel.market.crossing import learn_crossing
from parimutuel.market.learning.influence import keep_few
from parimutuel.market.learning.wealth import batch_epoch, online_pass
from parimutuel.market.rows.batches import Batch, Rows
from parimutuel.market.terms import Terms

_LEARN = ("auto", "batch", "online", "none")
# Enough to give every class a price, too little to move one that had a price.
_TOKEN_SMOOTHING = 1e-12
# How `auto` follows a stream.
_STREAM_STAKE, _STREAM_TAX, _STREAM_SMOOTHING = 0.2, 1e-3, 1e-2


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """The options of `Market`, which documents them."""

    learn: str = "auto"
    eta: Any = None
    wealth: Any = None
    classes: Any = None
    n_epochs: int = 1
    random_state: Any = None
    risk_tolerance: Any = 1.0
    smoothing: Any = None
    stake: float | None = None
    tax: float | None = None
    specialists: bool = True
    max_agents: int | None = None
    across_classes: bool = True
    n_jobs: int | None = None

    _alike = False  # Set where the agents are the members of one forest.


def opening_terms(options: Options, n_agents: int, n_classes: int, names: Names) -> Terms:
    """Check the options, and give the terms before any learning."""
    check_count(options.n_epochs, "n_epochs")
    if options.max_agents is not None:
        check_count(options.max_agents, "max_agents")
    _stake_and_tax(options)
    is_auto = options.learn == "auto"

    eta = options.eta
    if eta is None:
        eta = 1.0 if is_auto else 1 + _generator(options.random_state).gamma(3, 1, n_agents)
    make_agents(eta, options.risk_tolerance, n_agents, names)
    eta = per_agent(eta, "eta", n_agents, names)
    _check_learn(options.learn, eta, names)

    usual = _STREAM_SMOOTHING if is_auto else _TOKEN_SMOOTHING
    given = usual if options.smoothing is None else options.smoothing
    smoothing = per_agent(given, "smoothing", n_agents, names)
    require((smoothing >= 0) & (smoothing < 1), smoothing, "smoothing", "in [0, 1)", names)
    return Terms(
        log_wealth=log_shares(options.wealth, n_agents, names),
        eta=eta,
        risk_tolerance=per_agent(options.risk_tolerance, "risk_tolerance", n_agents, names),
        smoothing=np.maximum(smoothing, 1e-30) if is_auto else smoothing,
        temperature=np.ones(n_agents),
        sharpness=1.0,
        offsets=np.zeros(n_classes),
    )


def train(options: Options, rows: Rows, start: Terms) -> tuple[Terms, int]:
    """The fitted terms, and the number of rows on which no agent with wealth took part."""
    n_traded, attendance, n_skipped = rows.sum(partial(_count, start))
    if not n_traded:
        raise ValueError("no agent with wealth takes part in any row of positive weight")
    if options.learn == "auto" and options.wealth is None and not options._alike:
        start = start.without(attendance == 0)  # Nothing is known of them.

    def fit(terms: Terms) -> Terms:
        log_wealth = terms.log_wealth
        if log_wealth.max() == -np.inf:  # Only exponential agents are left, and they had none.
            log_wealth = log(terms.members.astype(float))
        terms = replace(terms, log_wealth=log_softmax(log_wealth))
        if options.learn == "auto":
            from parimutuel.market.learning.fitting import learn_terms

            counted = replace(rows, weight=as_counts(rows.weight))
            terms = learn_terms(counted, terms, _fixed(options), alike=options._alike)
            if not options.across_classes or options._alike or options.wealth is not None:
                return terms
            with one_blas_thread():
                crossing = learn_crossing(counted, terms.members, terms.log_prediction)
            return replace(terms, crossing=crossing)
        for _ in range(options.n_epochs):
            terms, _ = advance(options, rows, terms)
        return terms

    if options.max_agents is None:
        return fit(start), n_skipped
    terms = keep_few(rows, start, fit, options.max_agents)
    return terms, rows.sum(partial(_count, terms))[2]


def advance(options: Options, rows: Rows, terms: Terms) -> tuple[Terms, int]:
    """One pass of wealth updates over the rows, and the number skipped."""
    _check_learn(options.learn, terms.eta, rows.names)  # It may have been set since the fit.
    is_auto = options.learn == "auto"
    if options.learn == "none" or (is_auto and options.wealth is not None):
        return terms, rows.sum(partial(_count, terms))[2]
    if options.learn == "batch":
        return batch_epoch(rows, terms)
    return online_pass(rows, terms, *_stake_and_tax(options))


def _check_learn(learn: str, eta: Floats, names: Names) -> None:
    check_choice(learn, _LEARN, "learn")
    if learn != "none":
        rule = 'finite, unless learn="none": an exponential agent\'s bets do not depend on wealth'
        require(np.isfinite(eta), eta, "eta", rule, names)


def _stake_and_tax(options: Options) -> tuple[float, float]:
    is_auto = options.learn == "auto"
    stake = (_STREAM_STAKE if is_auto else 1.0) if options.stake is None else options.stake
    tax = (_STREAM_TAX if is_auto else 0.0) if options.tax is None else options.tax
    check_range(stake, "stake", 0, 1, "(]")
    check_range(tax, "tax", 0, 1, "[)")
    return stake, tax


def _count(terms: Terms, batch: Batch) -> tuple[int, Any, int]:
    """Check the rows; count those traded, those that each agent attends, and those skipped."""
    skipped = np.isnan(terms.log_prices(batch)[:, 0])
    counts = ~skipped & (batch.weight > 0)
    return (
        int(counts.sum()),
        (~np.isnan(batch.beliefs[counts, :, 0])).sum(axis=0),
        int(skipped.sum()),
    )


def _fixed(options: Options) -> set[str]:
    """The terms that the user has set, by their names in the likelihood."""
    given = {"wealth": options.wealth, "b": options.eta, "floor": options.smoothing}
    fixed = {name for name, value in given.items() if value is not None}
    return fixed | ({"boldness"} if "wealth" in fixed or not options.specialists else set())


def _generator(random_state: Any) -> Any:
    if isinstance(random_state, np.random.RandomState):
        return random_state
    return np.random.default_rng(random_state)
