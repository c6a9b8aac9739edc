"""Letter, with six logistic regressions that each know one k-means cluster."""

import numpy as np
from data import load_uci, split
from harness import arguments, compare
from rivals import log_loss
from sklearn.cluster import KMeans
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from parimutuel import MarketClassifier


def losses(X, y, seed):
    X_train, X_test, y_train, y_test = split(X, y, seed, most_rows=len(y))
    scaler = StandardScaler().fit(X_train)
    X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
    X_own, X_held, y_own, y_held = train_test_split(
        X_train, y_train, test_size=1 / 3, stratify=y_train, random_state=seed
    )
    clusters = KMeans(6, random_state=seed).fit_predict(X_own)
    members = []
    for cluster in np.unique(clusters):
        rows = clusters == cluster
        model = LogisticRegression(max_iter=500).fit(X_own[rows], y_own[rows])
        members.append((f"cluster {cluster}", FrozenEstimator(model)))

    def loss(specialists):
        market = MarketClassifier(members, specialists=specialists).fit(X_held, y_held)
        return log_loss(market.predict_proba(X_test), y_test)

    return {"fixed wealths": loss(False), "market": loss(True)}


if __name__ == "__main__":
    options = arguments(__doc__)
    X, y = load_uci("letter", options.uci)
    compare(
        "Specialists", {"letter": [losses(X, y, seed) for seed in options.seeds]}, "fixed wealths"
    )
