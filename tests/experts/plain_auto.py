"""`auto` in plain NumPy: one series under square loss, with nothing wild and nobody asleep."""

import numpy as np
from scipy.special import softmax


class MLPoly:
    def __init__(self, n, discount=1.0, relative=False):
        self.regret, self.squares, self.largest = np.zeros(n), np.zeros(n), 0.0
        self.discount, self.relative = discount, relative

    def predict(self, x):
        if self.regret.max() <= 0:
            return x.mean()
        return np.average(x, weights=self.regret.clip(0) / (self.largest**2 + self.squares))

    def learn(self, x, forecast, y):
        r = 2 * (forecast - y) * (forecast - x)
        r = r / np.abs(r).max() if self.relative else r
        self.regret = self.discount * self.regret + r
        self.squares = self.discount**2 * self.squares + r**2
        self.largest = max(self.discount * self.largest, np.abs(r).max())


class Judge:
    def __init__(self, priors, discount):
        self.discount = discount
        self.priors, self.gains, self.squares = np.log(priors), 0.0, 0.0

    def weights(self):
        return softmax(self.priors + 0.75 * self.gains / np.sqrt(self.squares + 1e-6))

    def learn(self, losses):
        gains = self.weights() @ losses - losses
        self.gains = self.discount * self.gains + gains
        self.squares = self.discount**2 * self.squares + np.mean(gains**2)


def soft_median(x, weights):
    order = np.argsort(x)
    edges = np.append(0, np.cumsum(weights[order])) / weights.sum()
    return np.diff(edges.clip(0.4, 0.6)) @ x[order] / 0.2


def past(values, discount):
    """Their discounted sum, and count."""
    weights = discount ** np.arange(len(values))[::-1]
    return weights @ values, weights.sum()


def forecasts_of(advice, truths):
    n = advice.shape[1]
    polys = [MLPoly(n), MLPoly(n, 0.95**0.5), MLPoly(n, relative=True)]
    first, second = Judge([3, 3, 2, 2, 8, 8, 1, 2], 0.98), Judge([1, 1, 2], 0.995)
    own_loss, usual_loss, matrix, side = np.zeros(n), 0.0, np.zeros((3, 3)), np.zeros(3)
    errors, mean_losses, gains, results = [], [], [], []
    deficit, largest = 0.0, 0.0
    for t, (x, y) in enumerate(zip(advice, truths, strict=True)):
        common = (own_loss + 1 / (1 + usual_loss)) / (usual_loss + 1 / (1 + usual_loss))
        own = (own_loss + 3 * common) / (usual_loss + 3)
        means = [np.average(x, weights=it) for it in (common**0, common**-2, common**-8, own**-2)]
        blends = [*(it.predict(x) for it in polys), *means]
        blends = np.insert(blends, 5, soft_median(x, common**-2))
        blend = first.weights() @ blends

        (miss, count), (error, n_errors) = past(np.abs(errors), 0.9), past(errors, 0.7)
        unit = (miss + np.abs(x - blend).mean()) / (count + 1)
        z = np.array([error / (n_errors + 1), unit, truths[t - 1] - blend]) / unit * (t > 0)
        z = z.clip(-6, 6)
        moved = blend + unit * z @ np.linalg.solve(matrix + 20 * np.eye(3), side)
        corrected = np.array([moved, moved, blend])
        unguarded = second.weights() @ corrected
        apart = abs(unguarded - blends[0])
        risk = apart**2 + 2 * apart * 4 * (unit + apart)
        loan = np.clip(np.sum(gains) - 2.5 * np.linalg.norm(gains), 0, largest)
        share = np.clip((loan - deficit) / risk, 0, 1) if t else 1
        results.append(share * unguarded + (1 - share) * blends[0])

        losses, anchor = (x - y) ** 2, (blends[0] - y) ** 2
        deficit += (results[-1] - y) ** 2 - 1.005 * anchor
        gains.append(anchor - (unguarded - y) ** 2)
        largest = max(largest, (unguarded - y) ** 2 - anchor)
        total, count = past(mean_losses, 0.98)
        scale = (total + losses.mean()) / (count + 1)
        own_loss = 0.95 * own_loss + losses / scale
        usual_loss = 0.95 * usual_loss + losses.mean() / scale
        weight = max(1, abs(y - moved) / unit / 3, np.abs(z).max() / 3) ** -2
        matrix = 0.995 * matrix + weight * np.outer(z, z)
        side = 0.995 * side + weight * z * (y - blend) / unit
        for poly, forecast in zip(polys, blends, strict=False):
            poly.learn(x, forecast, y)
        first.learn((blends - y) ** 2 / scale)
        second.learn(2 * (unguarded - y) * corrected / scale)
        errors.append(y - blend)
        mean_losses.append(losses.mean())
    return np.array(results)
