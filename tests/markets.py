"""Random markets, and the market's formulas in plain NumPy, for tests to compare with."""

import numpy as np
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

BELIEFS = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.25, 0.25, 0.5]])
WEALTH = np.array([0.4, 0.4, 0.2])


@st.composite
def markets(draw, n_rows=5):
    """Beliefs, wealth and eta, with more agents than classes or fewer."""
    n_agents, n_classes = draw(st.integers(1, 9)), draw(st.integers(2, 9))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    beliefs = softmax(rng.normal(0, 1.5, (n_rows, n_agents, n_classes)), axis=2)
    eta = np.exp(rng.uniform(np.log(0.5), np.log(20), n_agents))
    return beliefs, rng.dirichlet(np.full(n_agents, 2)), eta


def hard_market(rng, n_rows, n_agents, n_classes):
    """Exact zeros, beliefs and wealths down to 1e-300, and eta from 0.02 to 1000."""
    shape = (n_rows, n_agents, n_classes)
    depth = rng.choice([1, 12, 100, 300], (n_rows, n_agents, 1))
    beliefs = 10 ** (-depth * rng.random(shape)) * (rng.random(shape) > 0.2)
    np.put_along_axis(beliefs, rng.integers(n_classes, size=(n_rows, n_agents, 1)), 1, axis=2)
    wealth = rng.random(n_agents) * rng.choice([1, 1, 1, 1e-20, 1e-300, 0], n_agents)
    wealth[0] = 1
    eta = np.exp(rng.uniform(np.log(0.01), np.log(2000), n_agents)).clip(0.02, 1000)
    return beliefs / beliefs.sum(axis=2, keepdims=True), wealth / wealth.sum(), eta


def effective_beliefs(beliefs, prices, eta):
    b = 1 / np.asarray(eta, dtype=float)[:, None]
    q = beliefs**b * prices[..., None, :] ** (1 - b)
    return q / q.sum(axis=-1, keepdims=True)


def investments(beliefs, prices, wealth, eta, risk_tolerance=1.0):
    """Shape (rows, agents, classes), for isoelastic and exponential agents."""
    c, wealth = prices[:, None], wealth[:, None]
    edge = np.log(beliefs / c)
    edge -= (c * edge).sum(axis=2, keepdims=True)
    exponential = c * (wealth + np.reshape(risk_tolerance, (-1, 1)) * edge)
    isoelastic = wealth * effective_beliefs(beliefs, prices, eta)
    return np.where(np.isinf(eta)[:, None], exponential, isoelastic)


def plain_prices(beliefs, wealth, eta):
    """Newton's method with a dense Jacobian and short steps, for isoelastic agents."""
    b, prices = 1 / np.asarray(eta, dtype=float), np.einsum("i,tik->tk", wealth, beliefs)
    for _ in range(200):
        q = effective_beliefs(beliefs, prices, eta)
        demand = np.einsum("i,tik->tk", wealth, q)
        jacobian = np.einsum("i,tik,til->tkl", wealth * (1 - b), q, q)
        jacobian += np.einsum("i,tik,kl->tkl", wealth * b, q, np.eye(prices.shape[1]))
        residual = np.log(demand / prices)
        if np.abs(residual).max() < 1e-13:
            return prices
        step = np.linalg.solve(jacobian / demand[..., None], residual[..., None])[..., 0]
        step /= np.maximum(1, 2 * np.abs(step).max(axis=1, keepdims=True))
        prices = softmax(np.log(prices) + step, axis=1)
    raise AssertionError("the reference solver did not converge")


def excess_demand(beliefs, log_prices, wealth, eta):
    """log(d / c) of one row of isoelastic agents, over the classes that have a price."""
    u, b = log_prices[log_prices > -np.inf], 1 / eta[wealth > 0, None]
    with np.errstate(divide="ignore"):
        tilted = b * (np.log(beliefs[wealth > 0][:, log_prices > -np.inf]) - u)
    returns = tilted - logsumexp(tilted + u, axis=1, keepdims=True)
    return logsumexp(np.log(wealth[wealth > 0, None]) + returns, axis=0)


def draw_labels(rng, probabilities):
    return (np.log(probabilities) + rng.gumbel(size=probabilities.shape)).argmax(axis=1)


def noisy_agents(seed, n_rows, noise=(0.5, 1.0, 2.0), n_classes=3):
    """Beliefs that are the true logits plus each agent's noise, and labels drawn from those."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 2, (n_rows, 1, n_classes))
    errors = rng.normal(size=(n_rows, len(noise), n_classes)) * np.array(noise)[:, None]
    return softmax(logits + errors, axis=2), draw_labels(rng, softmax(logits[:, 0], axis=1))


def log_loss(probabilities, y):
    return -np.log(probabilities[np.arange(len(y)), y]).mean()
