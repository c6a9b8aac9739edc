"""Fitting a `ProductMarket`, by penalised log loss of the whole outcome."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import svds

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.parallel import at_most_rows, map_chunks, one_blas_thread
from parimutuel.market.joint.beliefs import Chunk
from parimutuel.market.joint.prices import rows_a_chunk
from parimutuel.market.joint.product_market import Evidence, ProductMarket, ProductPrices, Terms
from parimutuel.market.joint.seen import Seen, log_excess
from parimutuel.market.joint.space import Space
from parimutuel.market.joint.tree import Tree

# The standard deviations of normal priors about the starting terms. Those for single variables
# are narrow, so that rare labels borrow from the rest. They were chosen on two sets of labels.
PRIOR_WIDTHS = {
    "log_weight": 2.0,
    "log_smoothing": 2.0,
    "own_weight": 0.05,
    "sharpness": 0.1,
    "shared": 1.0,
    "offset": 0.2,
    "across": 0.25,
    "pairs": 0.5,
    "house": 1.0,
}
_FIRST = "log_weight", "log_smoothing", "shared", "offset"
_MOST_COMPONENTS, _MOST_STEPS = 64, 60
# The fit takes a random sample of the rows, if they come to more numbers than this.
_MOST_NUMBERS, _LEAST_ROWS = 2 * 10**7, 2000


class Rows(NamedTuple):
    beliefs: Floats  # (agents, variables, values, rows)
    truth: Integers  # (rows, variables)
    own: Integers  # Each row's position among the outcomes seen, or -1.


def learn(
    space: Space,
    take: Callable[[Integers], Chunk],
    truth: Any,
    n_agents: int,
    parents: dict[int, int],
    n_jobs: int | None,
) -> ProductMarket:
    """First the agents alone. What they leave unexplained then chooses the house's tree."""
    counts = np.array([np.bincount(column, minlength=space.width) for column in truth.T]) + 0.5
    log_base = np.log(counts / (counts * space.is_value).sum(axis=1, keepdims=True))
    seen, own = Seen.among(truth, np.where(space.is_value, log_base, log_base.min() - 1))
    market = _opening(space, seen, n_agents)
    most = max(_LEAST_ROWS, _MOST_NUMBERS // (market.row_size + len(seen.counts)))
    chosen = at_most_rows(len(truth), most)
    parts = np.array_split(
        chosen, -(-len(chosen) // rows_a_chunk(market.row_size + len(seen.counts)))
    )
    chunks = [
        Rows(take(it).marginals, truth[it].astype(np.intp), own[it]) for it in parts if len(it)
    ]

    with one_blas_thread():
        alone = [
            it._replace(own=np.full(len(it.own), -1)) for it in chunks[:: (len(chunks) + 1) // 2]
        ]
        market = _minimise(market, alone, _FIRST, n_jobs)
        market = replace(market, voices=market.wealth)
        evidence = [market.evidence(it.beliefs) for it in chunks]
        tree, basis = _choose_tree(market, chunks, evidence, parents), _choose_basis(evidence)
        del evidence
        ruled_out = np.zeros_like(market.ruled_out)
        for j, above in tree.edges:
            ruled_out[j, 1:2, 0], ruled_out[j, 0, 1:2] = (
                parents.get(j) == above,
                parents.get(above) == j,
            )
        terms = market.terms._replace(across=np.zeros(basis.shape[::-1]))
        market = replace(
            market, terms=terms, tree=tree, seen=seen, ruled_out=ruled_out, basis=basis
        )
        return _minimise(market, chunks, set(Terms._fields) - {"log_smoothing"}, n_jobs)


def _opening(space: Space, seen: Seen, n_agents: int) -> ProductMarket:
    """An equal pool of the agents, with a house that makes no bets."""
    n, width = space.is_value.shape
    terms = Terms(
        log_weight=np.full(n_agents, -np.log(n_agents)),
        log_smoothing=np.full(n_agents, -5.0),
        own_weight=np.zeros((n_agents, n)),
        sharpness=np.zeros(n),
        shared=np.zeros(2),
        offset=np.zeros((n, width)),
        across=np.zeros((n * width, 0)),
        pairs=np.zeros((n, width, width)),
        house=np.array([1.0, 0.5, -0.5]),
    )
    unseen = replace(seen, outcomes=seen.outcomes[:0], counts=seen.counts[:0])
    ruled_out, basis = np.zeros(terms.pairs.shape, bool), np.zeros((0, n * width))
    return ProductMarket(space, terms, Tree.bare(n), unseen, ruled_out, np.ones(n_agents), basis)


def _choose_tree(
    market: ProductMarket, chunks: list[Rows], evidence: list[Evidence], parents: dict[int, int]
) -> Tree:
    """By the score test of each pair's dependence given the beliefs. It holds any hierarchy."""
    n, width = market.space.is_value.shape
    prices = np.concatenate(
        [ProductPrices(market, market.unary(it)).marginals(None) for it in evidence], 2
    )
    truth = np.concatenate([it.truth for it in chunks])
    # A variable's residuals sum to 0, so of two values one says it all.
    kept = slice(width == 2, None)
    residuals = (
        (market.space.allowed_by(truth) - prices)[:, kept]
        .reshape(-1, len(truth))
        .astype(np.float32)
    )
    variances = (prices * (1 - prices))[:, kept].reshape(residuals.shape).astype(np.float32)
    scores = (residuals @ residuals.T) ** 2 / (variances @ variances.T + 1)
    ties = scores.reshape(n, len(scores) // n, n, -1).sum(axis=(1, 3), dtype=float)
    strongest = ties.max() + 1
    for child, parent in parents.items():
        ties[child, parent] = ties[parent, child] = strongest
    return Tree.strongest(ties)


def _choose_basis(evidence: list[Evidence]) -> Floats:
    """The consensus's principal components: all of them, unless the variables are many."""
    consensus = np.concatenate([it.consensus for it in evidence], axis=2)
    centred = (consensus - consensus.mean(axis=2, keepdims=True)).reshape(-1, consensus.shape[2])
    if min(centred.shape) <= 4 * _MOST_COMPONENTS or not centred.any():
        directions, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    else:
        directions, sizes, _ = svds(
            centred, _MOST_COMPONENTS, v0=np.cos(np.arange(min(centred.shape)))
        )
    largest = np.argsort(-sizes)[:_MOST_COMPONENTS]
    return directions.T[largest[sizes[largest] > 1e-6]]


def _minimise(
    market: ProductMarket, chunks: list[Rows], free: Collection[str], n_jobs: int | None
) -> ProductMarket:
    names = [name for name in Terms._fields if name in free]
    usual = _opening(market.space, market.seen, len(market.voices)).terms._replace(
        across=0 * market.terms.across
    )
    evidence = [market.evidence(it.beliefs) for it in chunks]

    def flat(parts: Any) -> Floats:
        return np.concatenate(
            [np.broadcast_to(parts[it], getattr(usual, it).shape).ravel() for it in names]
        )

    centre, widths = flat(usual._asdict()), flat(PRIOR_WIDTHS)
    # Steps are taken in units of each term's rough standard error.
    unit = 1 / np.sqrt(flat(_curvatures(market, evidence)) + widths**-2)

    def at(point: Floats) -> ProductMarket:
        parts = np.split(point * unit, np.cumsum([getattr(usual, it).size for it in names]))
        changed = {
            name: it.reshape(getattr(usual, name).shape)
            for name, it in zip(names, parts, strict=False)
        }
        return replace(market, terms=market.terms._replace(**changed))

    def objective(point: Floats) -> tuple[float, Floats]:
        trial = at(point)

        def of_chunk(n: Any) -> tuple[float, Floats]:
            loss, slopes = log_loss(
                trial, chunks[n], None if "log_smoothing" in free else evidence[n]
            )
            return loss, flat(slopes._asdict())

        losses, slopes = zip(*map_chunks(of_chunk, list(range(len(chunks))), n_jobs), strict=True)
        strain = (point * unit - centre) / widths
        return float(sum(losses) + strain @ strain / 2), (sum(slopes) + strain / widths) * unit

    ends = {
        "log_weight": (-15, 3),
        "log_smoothing": (-14, -0.1),
        "house": (-10, 8),
        "pairs": (-20, 20),
    }
    bounds = np.c_[
        *(flat({it: ends.get(it, (-np.inf, np.inf))[end] for it in names}) / unit for end in (0, 1))
    ]
    options = {"maxiter": _MOST_STEPS, "ftol": 1e-5}
    start = flat(market.terms._asdict()) / unit
    return at(
        minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    )


def _curvatures(market: ProductMarket, evidence: list[Evidence]) -> dict[str, Any]:
    """Rough second derivatives of the loss, as if the consensus were the prices."""
    spreads = [it.consensus * (1 - it.consensus) for it in evidence]
    by_value = np.sum([it.sum(axis=2) for it in spreads], axis=0)
    by_variable, whole = by_value.sum(axis=1), by_value.sum()
    flat_spreads = (it.reshape(by_value.size, -1) for it in spreads)
    across = sum(it @ own.components.T**2 for it, own in zip(flat_spreads, evidence, strict=True))
    n_rows, n_agents = sum(it.shape[2] for it in spreads), len(market.voices)
    return {
        "log_weight": whole / n_agents**2,
        "log_smoothing": whole / 100 / n_agents,
        "own_weight": 2 * by_variable,
        "sharpness": 2 * by_variable,
        "shared": whole,
        "offset": by_value,
        "across": across,
        "pairs": by_value[:, :, None] * by_value[market.tree.parents][:, None] / n_rows,
        "house": n_rows / np.array([10, 0.5, 1]),
    }


def log_loss(market: ProductMarket, rows: Rows, evidence: Evidence | None) -> tuple[float, Terms]:
    """With its slopes. The slope in the smoothing is found only if no `evidence` is given."""
    learns_smoothing, evidence = evidence is None, evidence or market.evidence(rows.beliefs)
    terms, tree, z = market.terms, market.tree, market.unary(evidence)
    loss, slope, in_pairs, in_house = _loss_of_scores(market, z, rows)
    for j, parent in tree.edges:
        in_pairs[j] -= (
            slope[j] @ evidence.consensus[parent].T + evidence.consensus[j] @ slope[parent].T
        )

    weights, (pooled, present) = np.exp(terms.log_weight), market.pooled(evidence)
    gain = weights.sum() * (1 + terms.sharpness)[:, None, None]
    along = (slope * pooled).sum(axis=1, keepdims=True)
    in_weights = np.tensordot(evidence.log_ratios, slope * gain / present, 3)
    in_weights += (gain * along).sum() / weights.sum()
    in_weights -= np.tensordot(evidence.is_made, (along * gain / present)[:, 0], 2)
    in_smoothing = np.zeros(len(weights))
    if learns_smoothing:
        effect = np.nan_to_num(1 - rows.beliefs / market.smoothed(rows.beliefs))
        in_smoothing = weights * np.tensordot(effect, slope * gain / present, 3)
        in_smoothing += np.einsum("ij,ijkt,jkt->i", terms.own_weight, effect, slope)
    in_offset = slope.sum(axis=2)
    in_shared = (
        (in_offset * market.seen.log_base).sum(),
        in_offset[market.space.is_label, 1:2].sum(),
    )
    return loss, Terms(
        log_weight=weights * in_weights,
        log_smoothing=in_smoothing,
        own_weight=np.einsum("ijkt,jkt->ij", evidence.log_ratios, slope),
        sharpness=weights.sum() * along.sum(axis=(1, 2)),
        shared=np.array(in_shared),
        offset=in_offset,
        across=slope.reshape(in_offset.size, -1) @ evidence.components.T,
        pairs=in_pairs,
        house=in_house,
    )


def _loss_of_scores(
    market: ProductMarket, z: Floats, rows: Rows
) -> tuple[float, Floats, Floats, Floats]:
    """With its slopes in z, J and the house's terms.

    A row's own outcome is taken out of the counts, or the house would look perfect.
    """
    seen, tree, terms = market.seen, market.tree, market.terms
    (tilt, tilt_slopes), (own_tilt, own_slopes) = (
        seen.log_tilt(terms.house, less=n) for n in (0, 1)
    )
    t = np.flatnonzero(rows.own >= 0)
    own, (sums, scores) = rows.own[t], ProductPrices(market, z).sums(None)
    own_scores, parts = scores[own, t], scores + log_excess(tilt)[:, None]
    parts[own, t] = -np.inf
    own_parts = np.full(len(rows.own), -np.inf)
    own_parts[t] = own_scores + log_excess(own_tilt)[own]
    top = np.maximum(np.maximum(sums.log_total, own_parts), parts.max(axis=0, initial=-np.inf))
    shares = np.exp(parts - top)
    total = shares.sum(axis=0) + np.exp(own_parts - top) + np.exp(sums.log_total - top)
    shares, log_total = shares / total, top + np.log(total)

    in_house = tilt_slopes @ (shares.sum(axis=1) / np.maximum(-np.expm1(-tilt), 1e-300))
    in_house += own_slopes[:, own] @ (np.exp(own_scores + own_tilt[own] - log_total[t]) - 1)
    shares[own, t] = np.exp(own_parts[t] - log_total[t])
    singles, in_pairs = sums.marginals(np.exp(sums.log_total - log_total))
    happened, by_outcome = market.space.allowed_by(rows.truth), shares.sum(axis=1)
    in_pairs += tree.pair_counts(seen.outcomes, by_outcome, z.shape[1])
    in_pairs -= tree.pair_counts(rows.truth, np.ones(len(rows.truth)), z.shape[1])
    score = z[happened].sum() + tree.pair_sums(terms.pairs, rows.truth).sum() + own_tilt[own].sum()
    return log_total.sum() - score, singles + seen.spread(shares) - happened, in_pairs, in_house
