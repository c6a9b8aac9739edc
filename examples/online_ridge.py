"""Ridge regression a patient at a time, and its guarantee as the stream grows."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

from parimutuel import OnlineRidge

X, y = map(scale, load_diabetes(return_X_y=True))
model, history = OnlineRidge(algorithm="vaw", alpha=10), []
for t in range(len(y)):
    guarantee = model.partial_fit(X[t : t + 1], y[t : t + 1]).guarantee()
    history.append((guarantee.bound, guarantee.loss, guarantee.comparator_loss))
print(model.guarantee())

labels = ["guarantee", "predicting, then learning", "best ridge regression in hindsight"]
plt.plot(np.arange(1, len(y) + 1), history, label=labels)
plt.gca().set(xlabel="patients", ylabel="total squared error")
plt.legend()
plt.savefig("online_ridge.png")
