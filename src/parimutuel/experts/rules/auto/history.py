"""A series' latest truths, and the blend's errors on it."""

from parimutuel.core.arrays import Floats
from parimutuel.core.jit import borrowing
from parimutuel.core.layout import WIDTH, Layout, Number, Part, Values
from parimutuel.experts.losses import Loss, is_on_classes
from parimutuel.experts.quantiles import distance, middle
from parimutuel.experts.rules.auto import averages
from parimutuel.experts.rules.auto.averages import Average

_RECENT, _USUAL, _LASTING = 0.7, 0.9, 0.98  # Discounts.


class Errors(Layout):
    """For each class, or else in the first place."""

    totals = Values(WIDTH)
    weights = Values(WIDTH)


class History(Layout):
    n_latest = Number()
    latest_truths = Values(WIDTH)  # Their sum, or their count in each class.
    recent_errors = Part(Errors)
    lasting_errors = Part(Errors)
    miss = Part(Average)  # The size of the errors.
    experts_loss = Part(Average)
    spread = Number()  # Above 0 once the experts have differed.


@borrowing
def record(
    past: History, loss: Loss, blend: Floats, y: float, experts_loss: float, spread: float
) -> None:
    averages.add(past.miss, distance(blend, y))
    averages.add(past.experts_loss, experts_loss)
    past.spread += spread
    past.n_latest += 1
    if is_on_classes(loss):
        for k in range(len(blend)):
            _record_error(past, k, 1.0 * (y == k), blend[k], blend[k] * (1 - blend[k]))
    else:
        _record_error(past, 0, y, middle(blend, loss.levels), 1.0)


@borrowing
def age(past: History) -> None:
    averages.age(past.miss, _USUAL)
    averages.age(past.experts_loss, _LASTING)
    past.spread *= _LASTING
    past.n_latest = 0.0
    for k in range(len(past.latest_truths)):
        past.latest_truths[k] = 0.0
        past.recent_errors.totals[k] *= _RECENT
        past.recent_errors.weights[k] *= _RECENT
        past.lasting_errors.totals[k] *= _LASTING
        past.lasting_errors.weights[k] *= _LASTING


@borrowing
def mean_error(errors: Errors, k: int) -> float:
    return errors.totals[k] / (errors.weights[k] + 1)


@borrowing
def _record_error(past: History, k: int, truth: float, forecast: float, weight: float) -> None:
    past.latest_truths[k] += truth
    for errors in (past.recent_errors, past.lasting_errors):
        errors.totals[k] += truth - forecast
        errors.weights[k] += weight
