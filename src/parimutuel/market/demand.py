"""What isoelastic and exponential agents buy at given prices, in plain NumPy."""

import numpy as np

from parimutuel.core.arrays import Floats, log, log_softmax, log_sum_exp
from parimutuel.market.book import Book


def log_returns(book: Book, log_prices: Floats) -> Floats:
    """log(q_ik / c_k): what a unit of an isoelastic agent's wealth pays if class k occurs.

    q_i ∝ P_i^b c^(1-b) is the agent's effective belief. One that takes no part keeps its stake.
    """
    u = log_prices[:, None]
    with np.errstate(invalid="ignore"):
        tilt = np.where(
            book.log_beliefs > -np.inf, book.b[:, None] * (book.log_beliefs - u), -np.inf
        )
        returns = tilt - log_sum_exp(tilt + u)
    return np.where(((book.log_wealth > -np.inf) & (book.b > 0))[:, :, None], returns, 0.0)


def exponential_gains(book: Book, log_prices: Floats) -> Floats:
    """τ_i (l_ik - Σ_j c_j l_ij) with l = log(P / c): an exponential agent's gain if k occurs."""
    trades = (book.tolerance > 0)[:, :, None] & book.is_open[:, None]
    with np.errstate(invalid="ignore"):
        edge = np.where(trades, book.log_beliefs - log_prices[:, None], 0.0)
    mean_edge = (np.exp(log_prices)[:, None] * edge).sum(axis=2, keepdims=True)
    return np.asarray(book.tolerance[:, :, None] * (edge - mean_edge))


def payouts(book: Book, log_prices: Floats) -> Floats:
    """r_ik / c_k for the agents that trade, and 0 for the others."""
    isoelastic = np.exp(book.log_wealth[:, :, None] + log_returns(book, log_prices))
    return isoelastic + exponential_gains(book, log_prices)


def opening_prices(book: Book) -> Floats:
    """Log prices to start from: the isoelastic agents' mixture plus the others' log pool."""
    log_wealth = np.where(book.b > 0, book.log_wealth, -np.inf)
    mixture = log_sum_exp(log_wealth[:, :, None] + book.log_beliefs, axis=1)[:, 0]
    total, pool = pooled_exponentials(book)
    return log_softmax(np.logaddexp(mixture, log(total)[:, None] + pool))


def pooled_exponentials(book: Book) -> tuple[Floats, Floats]:
    """The exponential agents act as one, of tolerance Σ τ_i, who believes in their log pool."""
    total = book.tolerance.sum(axis=1)
    shares = book.tolerance / np.where(total > 0, total, 1.0)[:, None]
    finite = np.where(book.log_beliefs > -np.inf, book.log_beliefs, 0.0)
    pool = (shares[:, :, None] * finite).sum(axis=1)
    return total, log_softmax(np.where(book.is_open, pool, -np.inf))
