"""Gradient descent has one option that matters: the radius of the models it competes with."""

from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.preprocessing import scale

from parimutuel import OnlineGradientClassifier, OnlineGradientRegressor

X, y = load_breast_cancer(return_X_y=True)
X = scale(X)
for radius in (0.3, 3, 30):
    classifier = OnlineGradientClassifier(radius=radius).fit(X, y)
    print(f"Tumours, radius {radius}: {classifier.mean_loss_:.1%} mistakes")
    print("   ", classifier.guarantee(X, y))

X, y = map(scale, load_diabetes(return_X_y=True))
for radius in (0.1, 1, 10):
    regressor = OnlineGradientRegressor(radius=radius).fit(X, y)
    print(f"Diabetes, radius {radius}: mean squared error {regressor.mean_loss_:.2f}")
    print("   ", regressor.guarantee(X, y))
