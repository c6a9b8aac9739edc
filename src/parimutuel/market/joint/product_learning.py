"""Fitting a `ProductMarket`, by penalised log loss of the whole outcome."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import svds

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.parallel import at_most_rows, map_chunks, one_blas_thread
from parimutuel.market.joint.beliefs import Chunk
from parimutuel.market.joint.prices import rows_a_chunk
from parimutuel.market.joint.product_market import Evidence, ProductMarket, ProductPrices, Terms
from parimutuel.market.joint.seen import Seen, log_excess
from parimutuel.market.joint.space import Codes, Space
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
_BOUNDS = {
    "log_weight": (-15, 3),
    "log_smoothing": (-14, -0.1),
    "house": (-10, 8),
    "pairs": (-20, 20),
}
_UNBOUNDED = (-np.inf, np.inf)
_FITTED_FIRST = ("log_weight", "log_smoothing", "shared", "offset")
_MOST_STEPS = 60
_MOST_COMPONENTS = 64
_LEAST_COMPONENT = 1e-6  # A singular value under this is rounding.
# The fit takes a random sample of the rows, if they come to more numbers than this.
_MOST_NUMBERS = 2 * 10**7
_LEAST_ROWS = 2000
_TINY = 1e-300


class Rows(NamedTuple):
    beliefs: Floats  # (agents, variables, values, rows)
    truth: Integers  # (rows, variables)
    own: Integers  # Each row's position among the outcomes seen, or -1.
    weight: Floats


def learn(
    space: Space,
    take: Callable[[Integers], Chunk],
    truth: Codes,
    n_agents: int,
    parents: dict[int, int],
    n_jobs: int | None,
    weight: Floats,
) -> ProductMarket:
    """First the agents alone. What they leave unexplained then chooses the house's tree."""
    counts = np.array([np.bincount(column, minlength=space.width) for column in truth.T]) + 0.5
    log_base = np.log(counts / (counts * space.is_value).sum(axis=1, keepdims=True))
    seen, own = Seen.among(truth, np.where(space.is_value, log_base, log_base.min() - 1))
    market = _opening(space, seen, n_agents)
    row_size = market.row_size + len(seen.counts)
    chosen = at_most_rows(len(truth), max(_LEAST_ROWS, _MOST_NUMBERS // row_size))
    n_chunks = math.ceil(len(chosen) / rows_a_chunk(row_size))
    chunks = [
        Rows(take(rows).marginals, truth[rows].astype(np.intp), own[rows], weight[rows])
        for rows in np.array_split(chosen, n_chunks)
        if len(rows)
    ]

    with one_blas_thread():
        # Two chunks are enough for the few terms that are fitted first.
        two_chunks = chunks[:: (len(chunks) + 1) // 2]
        without_house = [chunk._replace(own=np.full(len(chunk.own), -1)) for chunk in two_chunks]
        market = _minimise(market, without_house, _FITTED_FIRST, n_jobs)
        market = replace(market, voices=market.wealth)

        evidence = [market.evidence(chunk.beliefs) for chunk in chunks]
        tree = _choose_tree(market, chunks, evidence, parents)
        basis = _choose_basis(evidence)
        del evidence  # It is large, and the next fit makes its own.
        market = replace(
            market,
            terms=market.terms._replace(across=np.zeros(basis.T.shape)),
            tree=tree,
            seen=seen,
            ruled_out=_ruled_out(tree, parents, space.width),
            basis=basis,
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
    return ProductMarket(
        space,
        terms,
        tree=Tree.bare(n),
        seen=replace(seen, outcomes=seen.outcomes[:0], counts=seen.counts[:0]),
        ruled_out=np.zeros(terms.pairs.shape, bool),
        voices=np.ones(n_agents),
        basis=np.zeros((0, n * width)),
    )


def _ruled_out(tree: Tree, parents: dict[int, int], width: int) -> Mask:
    """The pairs of values with a child label but not its parent. The tree may hang either way."""
    ruled_out = np.zeros((len(tree.parents), width, width), bool)
    for j, above in tree.edges:
        ruled_out[j, 1:2, 0] = parents.get(j) == above
        ruled_out[j, 0, 1:2] = parents.get(above) == j
    return ruled_out


def _choose_tree(
    market: ProductMarket, chunks: list[Rows], evidence: list[Evidence], parents: dict[int, int]
) -> Tree:
    """By the score test of each pair's dependence given the beliefs. It holds any hierarchy."""
    n, width = market.space.is_value.shape
    prices = np.concatenate(
        [ProductPrices(market, market.unary(part)).marginals(None) for part in evidence], axis=2
    )
    truth = np.concatenate([chunk.truth for chunk in chunks])
    # A variable's residuals sum to 0, so of two values one says it all.
    kept = slice(1, None) if width == 2 else slice(None)
    happened = market.space.allowed_by(truth)
    residuals = (happened - prices)[:, kept].reshape(-1, len(truth)).astype(np.float32)
    variances = (prices * (1 - prices))[:, kept].reshape(residuals.shape).astype(np.float32)
    scores = (residuals @ residuals.T) ** 2 / (variances @ variances.T + 1)
    ties = scores.reshape(n, len(scores) // n, n, -1).sum(axis=(1, 3), dtype=float)
    strongest = ties.max() + 1
    for child, parent in parents.items():
        ties[child, parent] = ties[parent, child] = strongest
    return Tree.strongest(ties)


def _choose_basis(evidence: list[Evidence]) -> Floats:
    """The consensus's principal components: all of them, unless the variables are many."""
    consensus = np.concatenate([part.consensus for part in evidence], axis=2)
    centred = (consensus - consensus.mean(axis=2, keepdims=True)).reshape(-1, consensus.shape[2])
    if min(centred.shape) <= 4 * _MOST_COMPONENTS or not centred.any():
        directions, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    else:
        start = np.cos(np.arange(min(centred.shape)))  # Fixed, so that the fit can be repeated.
        directions, sizes, _ = svds(centred, _MOST_COMPONENTS, v0=start)
    largest = np.argsort(-sizes)[:_MOST_COMPONENTS]
    return directions.T[largest[sizes[largest] > _LEAST_COMPONENT]]


def _minimise(
    market: ProductMarket, chunks: list[Rows], free: Collection[str], n_jobs: int | None
) -> ProductMarket:
    """The market whose `free` terms have the least penalised loss."""
    names = [name for name in Terms._fields if name in free]
    opening = _opening(market.space, market.seen, len(market.voices))
    usual = opening.terms._replace(across=np.zeros_like(market.terms.across))._asdict()
    evidence = [market.evidence(chunk.beliefs) for chunk in chunks]

    def flat(by_term: Mapping[str, Floats | float]) -> Floats:
        """One vector, with an entry for each number of each free term."""
        parts = [np.broadcast_to(by_term[name], usual[name].shape).ravel() for name in names]
        return np.concatenate(parts)

    centre = flat(usual)
    widths = flat(PRIOR_WIDTHS)
    # Steps are taken in units of each term's rough standard error.
    unit = 1 / np.sqrt(flat(_curvatures(market, evidence)) + widths**-2)

    def at(point: Floats) -> ProductMarket:
        ends = np.cumsum([usual[name].size for name in names])
        parts = np.split(point * unit, ends[:-1])
        changed = {
            name: part.reshape(usual[name].shape) for name, part in zip(names, parts, strict=True)
        }
        return replace(market, terms=market.terms._replace(**changed))

    def objective(point: Floats) -> tuple[float, Floats]:
        trial = at(point)

        def of_chunk(n: int) -> tuple[float, Floats]:
            # The evidence depends on the smoothing, so it can be reused only while that is fixed.
            reused = None if "log_smoothing" in free else evidence[n]
            loss, slopes = log_loss(trial, chunks[n], reused)
            return loss, flat(slopes._asdict())

        losses, slopes = zip(*map_chunks(of_chunk, list(range(len(chunks))), n_jobs), strict=True)
        standard = (point * unit - centre) / widths
        penalised = float(sum(losses) + standard @ standard / 2)
        return penalised, (sum(slopes) + standard / widths) * unit

    lowest = flat({name: _BOUNDS.get(name, _UNBOUNDED)[0] for name in names})
    highest = flat({name: _BOUNDS.get(name, _UNBOUNDED)[1] for name in names})
    found = minimize(
        objective,
        flat(market.terms._asdict()) / unit,
        jac=True,
        method="L-BFGS-B",
        bounds=np.c_[lowest / unit, highest / unit],
        options={"maxiter": _MOST_STEPS, "ftol": 1e-5},
    )
    return at(found.x)


def _curvatures(market: ProductMarket, evidence: list[Evidence]) -> dict[str, Floats | float]:
    """Rough second derivatives of the loss, as if the consensus were the prices."""
    variances = [part.consensus * (1 - part.consensus) for part in evidence]
    by_value = np.sum([variance.sum(axis=2) for variance in variances], axis=0)
    by_variable = by_value.sum(axis=1)
    whole = by_value.sum()
    across = sum(
        variance.reshape(by_value.size, -1) @ part.components.T**2
        for variance, part in zip(variances, evidence, strict=True)
    )
    n_rows = sum(variance.shape[2] for variance in variances)
    n_agents = len(market.voices)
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
    learns_smoothing = evidence is None
    if evidence is None:
        evidence = market.evidence(rows.beliefs)
    terms = market.terms
    loss, slope, in_pairs, in_house = _loss_of_scores(market, market.unary(evidence), rows)
    for j, parent in market.tree.edges:
        in_pairs[j] -= (
            slope[j] @ evidence.consensus[parent].T + evidence.consensus[j] @ slope[parent].T
        )

    weights = np.exp(terms.log_weight)
    pooled, present = market.pooled(evidence)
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
    seen = market.seen
    tree = market.tree
    terms = market.terms
    tilt, tilt_slopes = seen.log_tilt(terms.house)
    own_tilt, own_slopes = seen.log_tilt(terms.house, less=1)
    t = np.flatnonzero(rows.own >= 0)  # The rows whose outcomes are among those seen.
    own = rows.own[t]
    sums, scores = ProductPrices(market, z).sums(None)

    # The mass has three parts: the tree's, the row's own outcome's, and the other outcomes'.
    own_scores = scores[own, t]
    own_parts = np.full(len(rows.own), -np.inf)
    own_parts[t] = own_scores + log_excess(own_tilt)[own]
    parts = scores + log_excess(tilt)[:, None]
    parts[own, t] = -np.inf
    top = np.maximum(np.maximum(sums.log_total, own_parts), parts.max(axis=0, initial=-np.inf))
    shares = np.exp(parts - top)
    total = shares.sum(axis=0) + np.exp(own_parts - top) + np.exp(sums.log_total - top)
    weight = rows.weight
    shares = shares * (weight / total)
    log_total = top + np.log(total)

    in_house = tilt_slopes @ (shares.sum(axis=1) / np.maximum(-np.expm1(-tilt), _TINY))
    own_errors = np.expm1(own_scores + own_tilt[own] - log_total[t])
    in_house += own_slopes[:, own] @ (weight[t] * own_errors)

    # Each of the other slopes is what the prices expect, less what happened.
    shares[own, t] = weight[t] * np.exp(own_parts[t] - log_total[t])
    singles, in_pairs = sums.marginals(weight * np.exp(sums.log_total - log_total))
    happened = market.space.allowed_by(rows.truth)
    in_z = singles + seen.spread(shares) - weight * happened
    width = z.shape[1]
    in_pairs += tree.pair_counts(seen.outcomes, shares.sum(axis=1), width)
    in_pairs -= tree.pair_counts(rows.truth, weight, width)

    scores_of_truth = z.sum(axis=(0, 1), where=happened) + tree.pair_sums(terms.pairs, rows.truth)
    scores_of_truth[t] += own_tilt[own]
    return float(weight @ (log_total - scores_of_truth)), in_z, in_pairs, in_house
