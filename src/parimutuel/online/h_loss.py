"""The H-loss (Cesa-Bianchi, Gentile and Zaniboni 2006), and the label that minimises it."""

from typing import Any

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import check_sample_weight
from parimutuel.online.taxonomy import TOP, Taxonomy, with_top


def h_loss(
    y_true: Any, y_pred: Any, *, taxonomy: Any, costs: Any = "balanced", sample_weight: Any = None
) -> float:
    """The mean cost of the wrong nodes whose ancestors are all right.

    Args:
        y_true, y_pred: Labels in any form that `HierarchicalClassifier` takes.
        taxonomy: Its edges or paths, as for `HierarchicalClassifier`.
        costs: `"balanced"` splits a cost of 1 evenly down the tree, so that the loss is at
            most 1. `"unit"` counts the mistakes. Or a dict with a cost for each node.
        sample_weight: The rows' weights in the mean.

    Examples:
        >>> taxonomy = ["art", "sport/golf", "sport/judo"]
        >>> h_loss([{"sport/golf"}], [{"sport", "art"}], taxonomy=taxonomy)
        0.75
    """
    tree = Taxonomy(taxonomy)
    return mean_h_loss(tree, tree.costs(costs), y_true, y_pred, sample_weight)


def h_loss_scorer(estimator: Any, X: Any, y: Any) -> float:
    """For `scoring=`: minus the H-loss, by the taxonomy and costs of the fitted estimator.

    That is a `HierarchicalClassifier`, or a pipeline or a search that ends in one.
    """
    model = estimator
    while hasattr(model, "steps") or hasattr(model, "best_estimator_"):
        model = model[-1] if hasattr(model, "steps") else model.best_estimator_
    predicted = estimator.predict(X)
    if not hasattr(model, "_tree"):
        raise ValueError(
            f"{type(model).__name__} has no taxonomy; score it with "
            "make_scorer(h_loss, taxonomy=..., greater_is_better=False)"
        )
    return -mean_h_loss(model._tree, model._costs, y, predicted)


def encode_both(tree: Taxonomy, y_true: Any, y_pred: Any) -> tuple[Mask, Mask]:
    truth, predicted = tree.encode(y_true)[0], tree.encode(y_pred)[0]
    if len(truth) != len(predicted) or not len(truth):
        raise ValueError(f"there are {len(truth)} true labels and {len(predicted)} predictions")
    return truth, predicted


def mean_h_loss(
    tree: Taxonomy, costs: Floats, y_true: Any, y_pred: Any, weight: Any = None
) -> float:
    losses = h_losses(tree, costs, *encode_both(tree, y_true, y_pred))
    return float(np.average(losses, weights=check_sample_weight(weight, len(losses))))


def h_losses(tree: Taxonomy, costs: Floats, truth: Mask, predicted: Mask) -> Floats:
    right = truth == predicted
    first_mistakes = ~right & with_top(tree.multiply_down(right))[:, tree.parents]
    return np.ascontiguousarray(first_mistakes * costs).sum(axis=1)


def worst_h_losses(tree: Taxonomy, costs: Floats, truth: Mask) -> Floats:
    """The most that any label could lose on each row."""
    below = np.zeros((len(truth), len(costs) + 1))
    for parent, children in reversed(tree.families.items()):
        worst = np.maximum(costs[children], truth[:, children] * below[:, children])
        below[:, parent] = worst.sum(axis=1)
    return below[:, TOP]


def bayes_labels(tree: Taxonomy, costs: Floats, probabilities: Floats) -> Mask:
    """The labels of least expected H-loss, from P(node is on | its parent is on)."""
    risk_below = np.zeros((len(probabilities), len(costs) + 1))
    worth = np.empty(probabilities.shape, dtype=bool)
    for parent, children in reversed(tree.families.items()):
        p, cost = probabilities[:, children], costs[children]
        off, on = cost * p, cost * (1 - p) + p * risk_below[:, children]
        worth[:, children] = on < off
        risk_below[:, parent] = np.minimum(on, off).sum(axis=1)
    return tree.multiply_down(worth)
