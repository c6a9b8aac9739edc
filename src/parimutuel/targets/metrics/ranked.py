"""The ranked probability score, for outcomes that come in order."""

from dataclasses import replace
from functools import partial

from parimutuel.core.arrays import Floats, Truths
from parimutuel.targets.metric import Metric, enrol
from parimutuel.targets.ranked import Ranked
from parimutuel.targets.target import Target


def rps(target: Ranked, predictions: Floats, y: Truths) -> Floats:
    """The sum over the thresholds of each one's Brier score."""
    errors = target.cumulative(predictions) - target.cumulative(target.certain(y))
    return (errors**2).sum(axis=1)


def _rps_for(target: Target) -> Metric:
    assert isinstance(target, Ranked)
    target.check_order()
    return replace(_RPS, row_loss=partial(rps, target))


_MEANING = (
    "The ranked probability score costs more, the further from the true category a forecast puts "
    "its probability."
)
_RPS = Metric("rps", "RPS", "ordered", is_ordered=True, meaning=_MEANING)
enrol(replace(_RPS, for_target=_rps_for))
