"""From the options `metric` and `loss`, and the truth, to a job's target and its metric."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sklearn.metrics import get_scorer, get_scorer_names

from parimutuel.core.arrays import Truths
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.blend.truth import Roles, Truth, find_truth_columns, read_truth
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.labels import Labels
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.metric import Metric, metrics_called
from parimutuel.targets.own_metric import OwnFunction, own_metric, takes_numbers
from parimutuel.targets.reading.schema import Evidence
from parimutuel.targets.target import Target, kinds_for
from parimutuel.workflows.options import Listed, as_list, as_name, check_option

# For each value of `loss`, a metric of just the kinds of target that it asks for.
_METRIC_OF_LOSS = {"log": "log", "square": "rmse", "pinball": "wis"}


@dataclass(frozen=True)
class Judging:
    """There is a metric's `name`, or the user's own `function`, or neither."""

    kinds: list[type[Target]]  # Those that the options allow; none, if the truth must tell.
    name: str | None = None
    function: OwnFunction | None = None
    positive: str | None = None
    grades: list[str] = field(default_factory=list)
    quantiles: list[float] | None = None

    @classmethod
    def of(
        cls,
        metric: str | OwnFunction | None,
        loss: str | None,
        positive: object = None,
        grades: Listed = None,
        quantiles: Listed = None,
    ) -> "Judging":
        check_option(loss, _METRIC_OF_LOSS, "loss")
        levels = _as_levels(quantiles)
        if levels and loss not in {None, "pinball"}:
            raise InputError(advice="{quantiles} is for {loss:pinball}")
        loss = "pinball" if levels else loss
        by_loss = kinds_for(_METRIC_OF_LOSS[loss]) if loss else []
        options = cls(by_loss, None, None, as_name(positive), as_list(grades), levels)
        if metric is None:
            return replace(options, kinds=by_loss or kinds_for("log"))
        if callable(metric):
            return replace(options, function=metric)
        try:
            kinds = kinds_for(str(metric))
        except InputError:
            if metric not in get_scorer_names():
                raise
            return replace(options, name=metric, function=get_scorer(metric))
        if not kinds[0].is_in_tables:
            raise kinds[0].refuse_tables()
        if loss:
            kinds = [kind for kind in kinds if kind in by_loss]
        if not kinds:
            raise InputError(advice="{metric} and {loss} are for different kinds of target")
        return replace(options, kinds=kinds, name=metric)

    def only(self, *allowed: type[Target]) -> "Judging":
        """For a job that takes only these kinds. The first is its usual one."""
        if self.name is None or self.function:
            return replace(self, kinds=list(allowed))
        kinds = [kind for kind in self.kinds if kind in allowed]
        if not kinds:
            raise allowed[0].refuse_metric(self.name)
        return replace(self, kinds=kinds)

    def read_truth(
        self,
        table: Table,
        roles: Roles,
        if_numbers: str,
        model_columns: Callable[[], list[str]] = list,
    ) -> Truth:
        """`if_numbers` is the advice for classes that look like measurements."""
        evidence = Evidence(
            table,
            find_truth_columns(table, roles),
            model_columns,
            positive=self.positive,
            grades=self.grades,
            quantiles=self.quantiles,
            is_ordered=self._is_ordered(),
            if_numbers=if_numbers,
        )
        truth = read_truth(self._choose_kind(evidence), evidence, roles)
        if evidence.is_ordered:  # Else a lack of order would show first as a fault in a table.
            self.metric_for(truth.target, truth.y)
        return truth

    def metric_for(self, target: Target, y: Truths, *, is_weighted: bool = False) -> Metric | None:
        if self.function:
            own = own_metric(self.function, target, y, self.name, is_weighted=is_weighted)
            return target.adapt(own)
        metric = target.find_metric(self.name) if self.name else None
        if metric and is_weighted and not metric.takes_weights:
            raise InputError(f"{metric.name} cannot weight its rows", advice="see {weight}")
        return metric

    def _is_ordered(self) -> bool:
        if self.name is None or self.function:
            return False
        return any(metric.is_ordered for metric in metrics_called(self.name))

    def _choose_kind(self, evidence: Evidence) -> type[Target]:
        kinds = self.kinds or kinds_for("rmse" if self._scores_numbers(evidence) else "log")
        # A kind that is the only choice need not be recognised, unless the targets are several.
        rivals = kinds if len(evidence.names) > 1 else kinds[1:]
        kind = next((kind for kind in rivals if kind.recognises(evidence)), None)
        if self.function and (kind is Labels or kinds == [Quantiles]):
            what = "several labels" if kind else "quantiles"
            raise InputError(advice=f"for {what}, give {{metric}} by one of its own names")
        if len(evidence.names) == 1:
            return kind or kinds[0]
        if kind is None or kind is Quantiles:
            if self.name and kinds[0].is_bounded:
                raise Labels.refuse_metric(self.name)
            text = f"there are several targets, {listed(evidence.names)}, and those must be numbers"
            raise InputError(text, advice="if they are, pass {metric:rmse} or {loss:square}")
        return kind

    def _scores_numbers(self, evidence: Evidence) -> bool:
        """Whether a user's own metric and the truth are both of numbers."""
        table = evidence.table
        column = evidence.names[0]
        is_binary = len(set(table.cells(column).unique().to_pylist()) - {""}) <= 2
        if self.function is None or is_binary or table.is_mostly_words(column):
            return False
        return takes_numbers(self.function)


def _as_levels(quantiles: Listed) -> list[float] | None:
    given = as_list(quantiles)
    if not given:
        return None
    advice = "give {quantiles} as rising levels between 0 and 1, such as 0.1,0.5,0.9"
    try:
        levels = Quantiles.of_parts(given).levels
    except InputError:
        raise InputError(advice=advice) from None
    if list(map(float, given)) != sorted(map(float, given)):  # An array's columns follow them.
        raise InputError(advice=advice)
    return levels
