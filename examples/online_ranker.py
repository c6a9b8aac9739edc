"""Rank patients by how far their diabetes will progress, learning from pairs of them."""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from parimutuel import OnlineRanker

diabetes = load_diabetes()
X, X_test, y, y_test = train_test_split(diabetes.data, diabetes.target, random_state=0)
scaler = StandardScaler().fit(X)
X, X_test = scaler.transform(X), scaler.transform(X_test)

ranker = OnlineRanker().fit(X, y)
print(f"{ranker.n_rounds_} pairs seen;", ranker.guarantee(X, y))
print(f"Pairs of new patients in the right order: {ranker.score(X_test, y_test):.0%}")
print("The strongest sign:", diabetes.feature_names[ranker.coef_.argmax()])
