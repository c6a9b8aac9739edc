"""A large p finds the 30 real measurements of a tumour among 2000 columns of noise."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from sklearn.utils import shuffle

from parimutuel import PNormPerceptron

X, y = shuffle(*load_breast_cancer(return_X_y=True), random_state=0)
X = np.hstack([scale(X), np.random.default_rng(0).normal(size=(len(y), 2000))])

for p in (2, 4, 8):
    model = PNormPerceptron(p=p).fit(X, y)
    real = np.abs(model.coef_[0, :30]).sum() / np.abs(model.coef_).sum()
    print(f"p = {p}: {model.mean_loss_:.1%} mistakes; {real:.0%} of the weight is on real columns")
    plt.plot(model.online_losses_.cumsum(), label=f"p = {p}")

plt.gca().set(xlabel="tumours", ylabel="mistakes")
plt.legend()
plt.savefig("online_p_norm.png")
