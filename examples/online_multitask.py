"""Is this digit odd? Each pair of an odd and an even digit is a task, with few rows of its own.

Twenty rows a task are too few to learn how the tasks are related, so it pays to give the graph.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize, scale
from sklearn.utils import shuffle

from parimutuel import MultiTaskPerceptron

X, digits = shuffle(*load_digits(return_X_y=True), random_state=0, n_samples=500)
X, odd = normalize(scale(X)), digits % 2 == 1
rivals = 2 * np.random.default_rng(0).integers(5, size=len(digits)) + ~odd
tasks = [f"{a} or {b}" for a, b in np.where(odd, [digits, rivals], [rivals, digits]).T]

pairs = sorted(set(tasks))
share_a_digit = [(a, b) for a in pairs for b in pairs if a < b and (a[0] == b[0] or a[-1] == b[-1])]
for name, model in {
    "independent": MultiTaskPerceptron(p=2),
    "sharing learnt": MultiTaskPerceptron(),
    "linked if they share a digit": MultiTaskPerceptron(graph=share_a_digit),
}.items():
    model.fit(X, odd, tasks=tasks)
    print(f"{name}: {model.mean_loss_:.1%} mistakes")
    plt.plot(model.online_losses_.cumsum(), label=name)

plt.gca().set(xlabel="digits seen", ylabel="mistakes")
plt.legend()
plt.savefig("online_multitask.png")
