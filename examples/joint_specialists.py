"""Join a coarse classifier to specialists, none of which can name every digit."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from parimutuel import JointMarket

X, digit = load_digits(return_X_y=True)
train, held_out, test = np.array_split(np.random.default_rng(0).permutation(len(X)), 3)
shapes = {"round": [0, 6, 8, 9], "straight": [1, 4, 7], "open": [2, 3, 5]}
shape_of = {it: name for name, digits in shapes.items() for it in digits}

# The coarse model sees only shapes. Each specialist sees only its own digits, and bets on the odds
# among them.
models = {"coarse": KNeighborsClassifier().fit(X[train], [shape_of[it] for it in digit[train]])}
views = {"coarse": lambda y: y.digit.map(shape_of)}
for name, digits in shapes.items():
    own = train[np.isin(digit[train], digits)]
    models[name] = LogisticRegression(max_iter=1000).fit(X[own], digit[own])
    views[name] = lambda y, digits=digits: y.digit.where(y.digit.isin(digits))


def beliefs(rows):
    return {name: model.predict_proba(X[rows]) for name, model in models.items()}


market = JointMarket(variables={"digit": range(10)}, views=views)
market.fit(beliefs(held_out), digit[held_out])
is_right = market.predict(beliefs(test))[:, 0] == digit[test]
print(f"Accuracy over all ten digits: {is_right.mean():.3f}")
print(f"Log loss: {-market.log_price(beliefs(test), digit[test]).mean():.3f}")
