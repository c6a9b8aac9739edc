"""One kernel for each quarter of a digit, and twelve on noise: which ones earn the weight?"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale
from sklearn.utils import shuffle

from parimutuel import MultiKernelPerceptron

X, y = shuffle(*load_digits(return_X_y=True), random_state=0)
views = np.hsplit(scale(X), 4) + list(np.random.default_rng(0).normal(size=(12, len(y), 16)))

flat = MultiKernelPerceptron("rbf", p=2).fit(views, y)
model = MultiKernelPerceptron("rbf").fit(views, y)
print(f"Mistakes: {flat.mean_loss_:.1%} with equal weights, {model.mean_loss_:.1%} with learnt")

names = [f"pixel rows {row} and {row + 1}" for row in (1, 3, 5, 7)]
plt.barh(names + [f"noise {j + 1}" for j in range(12)], model.kernel_weights_)
plt.xlabel("kernel weight")
plt.savefig("online_multikernel.png", bbox_inches="tight")
