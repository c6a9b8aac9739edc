"""Digits sorted by shape. Where the model is unsure of the digit, it stops at the shape."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from parimutuel import HierarchicalClassifier, h_loss

shapes = {"looped": "0689", "straight": "147", "curved": "235"}
taxonomy = [(shape, digit) for shape, digits in shapes.items() for digit in digits]

X, digits = load_digits(return_X_y=True)
labels = [{str(digit)} for digit in digits]  # A set of nodes, which implies their ancestors.
X, X_test, y, y_test = train_test_split(scale(X), labels, random_state=0)

model = HierarchicalClassifier(taxonomy).fit(X, y)
print("While learning,", model.guarantee(X, y))
for decoder in ("top-down", "bayes"):
    predicted = model.set_params(decoder=decoder).predict(X_test)
    stopped = np.mean([label <= shapes.keys() for label in predicted])
    loss = h_loss(y_test, predicted, taxonomy=taxonomy)
    print(f"{decoder}: test H-loss {loss:.3f}; {stopped:.0%} of the labels name no digit")
