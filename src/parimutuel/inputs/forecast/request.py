"""What the user has said about a table of forecasts."""

from dataclasses import dataclass, field

from parimutuel.core.errors import InputError
from parimutuel.tables.source import Source
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.metric import Metric, metrics_called
from parimutuel.targets.target import Target, kinds_for

# Each value of `loss` is a metric's name, but for these. Quantiles choose by their levels.
_METRIC_OF_LOSS = {"square": "rmse", "pinball": "wis"}


@dataclass(frozen=True)
class Request:
    """What the user has said about the table. Each field is the option of the same name."""

    target: str = ""  # Empty where a layout is left to say, as is `time`.
    time: str = ""
    keys: list[str] = field(default_factory=list)
    expert: str | None = None
    known_at: str | None = None
    ignored: list[str] = field(default_factory=list)
    loss: str | None = None
    metric: str | None = None
    level: float | None = None  # `quantile`, if it is a number.
    level_column: str | None = None  # `quantile`, if it names a column.
    positive: str | None = None
    bounds: tuple[float, float] | None = None
    known_option: str = "known_at"  # Or "known_by", if that is what named `known_at`.
    delay: int | None = None
    benchmarks: list[str] = field(default_factory=list)
    round: str | None = None
    truth: Source | None = None
    only: list[str] = field(default_factory=list)
    in_order: bool = False
    futures: list[Source] = field(default_factory=list)
    writes_future: bool = False  # Whether only the future's rounds are to be written.
    # These are no options, but what is known of one table among those given.
    date: str | None = None  # The column of the dates forecast, where a layout knows it.
    is_future: bool = False
    truth_is_apart: bool = False
    has_other_tables: bool = False
    is_partition: bool = False  # Of a Dask frame, whose other partitions may have other experts.

    @property
    def may_lack_truth(self) -> bool:
        return self.truth_is_apart or self.is_future

    @property
    def roles(self) -> list[tuple[str, str]]:
        """Each column that is named, and the option that names it."""
        roles = [
            (self.target, "target"),
            (self.time, "time"),
            *((key, "key") for key in self.keys),
            (self.expert, "expert"),
            (self.known_at, self.known_option),
            (self.level_column, "quantile"),
        ]
        return [(name, option) for name, option in roles if name]

    @property
    def is_long(self) -> bool:
        """Whether each line is one expert's."""
        return self.expert is not None

    @property
    def has_one_level_a_line(self) -> bool:
        return self.level is not None or self.level_column is not None

    @property
    def named(self) -> list[str]:
        return [name for name, _ in self.roles]

    @property
    def kinds(self) -> list[type[Target]] | None:
        """The kinds of target that the options allow, if they say."""
        allowed = [kinds_for(name) for name in (self.metric, self._metric_of_loss) if name]
        if self.has_one_level_a_line:
            allowed.append(kinds_for(_METRIC_OF_LOSS["pinball"]))
        if not allowed:
            return None
        first, *others = allowed
        return [kind for kind in first if kind.is_dated and all(kind in own for own in others)]

    def suits(self, target: Target) -> bool:
        return self.kinds is None or type(target) in self.kinds

    def metric_for(self, target: Target) -> Metric:
        """Lower is always better."""
        name = self.metric or (None if self.loss == "pinball" else self._metric_of_loss)
        if name and isinstance(target, Number) and metrics_called(name)[0].needs_series:
            return metrics_called(name)[0]
        metric = target.find_metric(name) if name else target.usual_metrics[0]
        if metric.row_loss is None and metric.ratio is None:
            text = f"{metric.title} has no loss for each row, so it cannot be followed over time"
            raise InputError(text, advice="see {metric}")
        return metric.as_loss()

    @property
    def rule_loss(self) -> str:
        """That of the rule, as far as the options show it."""
        if self.metric is None:
            return self.loss or ("pinball" if self.has_one_level_a_line else "square")
        metric = metrics_called(self.metric)[0].teacher
        is_bounded = kinds_for(self.metric)[0].is_bounded
        return metric.rule_loss or ("log" if is_bounded else "square")

    @property
    def _metric_of_loss(self) -> str | None:
        return self.loss and _METRIC_OF_LOSS.get(self.loss, self.loss)
