"""A Perceptron's last model is erratic; the average of its pass is not."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from parimutuel import OnlineToBatch, PNormPerceptron

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X / 16, y, random_state=0)

averaged, errors = OnlineToBatch(PNormPerceptron()), []
for rows in np.array_split(np.arange(len(y)), 60):
    averaged.partial_fit(X[rows], y[rows], classes=range(10))
    errors.append([1 - it.score(X_test, y_test) for it in (averaged.estimator_, averaged)])
print("Test error of the last model {:.1%}, of the average {:.1%}".format(*errors[-1]))

selected = OnlineToBatch(PNormPerceptron(), method="select").fit(X, y)
print(
    f"Of the selected model {1 - selected.score(X_test, y_test):.1%}; "
    f"with no test set it promised at most {selected.risk_bound_:.1%}"
)

plt.plot(np.linspace(0, len(y), 61)[1:], errors, label=["last model", "average"])
plt.gca().set(xlabel="digits seen", ylabel="test error")
plt.legend()
plt.savefig("online_to_batch.png")
