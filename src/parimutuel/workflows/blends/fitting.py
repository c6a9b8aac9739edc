"""A blend of the models that can be trusted, and that have what it needs of them."""

from collections.abc import Callable
from typing import NamedTuple

from parimutuel.combining.undated import Combination, History
from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.core.progress import underway
from parimutuel.evaluation.leaks import Agreement, Verdict
from parimutuel.evaluation.suspects import doubt_held_out, profile
from parimutuel.inputs.blend.lineup import Lineup
from parimutuel.inputs.blend.stack import Stack
from parimutuel.targets.metric import Metric
from parimutuel.workflows.blends.fitted import needed, refuse_absent
from parimutuel.workflows.blends.leaks import judge_suspects, those_found, warn_of_leaks
from parimutuel.workflows.blends.new_tables import NewTables
from parimutuel.workflows.blends.reading import HeldOut, Options


class Fit(NamedTuple):
    history: History
    combination: Combination
    leaks: list[str]  # The models that were left out for it.


def fit_blend(
    held_out: HeldOut, tests: NewTables | None, metric: Metric | None, options: Options
) -> Fit:
    """Models that leak are taken out of the lineup."""
    _, truth, lineup = held_out
    target = lineup.schema.target

    def screened() -> History:
        history = History.of(
            target,
            lineup.stack,
            truth.y,
            keep_wild=options.keep_wild,
            weight=truth.weight,
            groups=truth.folds.clusters,
        )
        if metric:
            metric.check_truth(history.y)
        return history.limited()

    history = screened()
    agreements: dict[str, Agreement] = {}
    if tests and not options.keep_wild and not target.has_partial_answers:
        history, agreements = _without_leaks(history, screened, lineup, tests)
    names = list(lineup.sources)
    judged = [name for name, own in agreements.items() if own.verdict is not Verdict.UNCLEAR]
    lineup.warnings += doubt_held_out(
        target, history.predictions, history.y, names, lineup.by_position, judged if tests else None
    )
    lineup.warnings += warn_of_leaks(agreements)

    def fit(history: History) -> Fit:
        with underway("Fitting"):
            combination = Combination.fit(history, names, metric, options.max_agents)
        return Fit(history, combination, those_found(Verdict.LEAK, agreements))

    first = fit(history)
    absent = [
        name for name in needed(first.combination.blender) if tests and name not in tests.paired
    ]
    if tests and absent:
        return _do_without(absent, tests.unpaired, first, lambda: fit(screened()), lineup, metric)
    return first


def _without_leaks(
    history: History, screened: Callable[[], History], lineup: Lineup, tests: NewTables
) -> tuple[History, dict[str, Agreement]]:
    """Again and again, since the grossest may hide others."""
    leaks: dict[str, Agreement] = {}

    def read(models: list[str]) -> Stack:
        names = list(lineup.sources)
        return tests.line_up(models, names, lineup.readings, profile(history.predictions)).stack

    while True:
        names = list(lineup.sources)
        tested = [name for name in names if name in tests.paired]
        found = judge_suspects(history, names, tested, read)
        leaking = those_found(Verdict.LEAK, found)
        if not leaking:
            return history, leaks | found
        leaks |= {name: found[name] for name in leaking}
        lineup.remove(leaking)
        history = screened()


def _do_without(
    absent: list[str],
    unpaired: list[str],
    with_them: Fit,
    fit: Callable[[], Fit],
    lineup: Lineup,
    metric: Metric | None,
) -> Fit:
    """Leave out models with no test table, if their weights are negative or hardly matter."""
    if not (metric and metric.aim is not None and not metric.higher_is_better):
        metric = lineup.schema.target.usual_metrics[0]
    blender = with_them.combination.blender
    loss_with_them = _own_loss(with_them, metric)
    for name in absent:
        lineup.stack.drop(blender.names.index(name))
    if lineup.stack.unanswered().all():
        refuse_absent(absent, unpaired)
    without = fit()
    rise = _own_loss(without, metric) / (loss_with_them + 1e-300) - 1
    by_chance = 5e-4 + min(2 * len(absent) / len(without.history.y), 0.02)
    cost = "costs next to nothing"
    if rise > by_chance:
        weights = dict(zip(blender.names, blender.weights, strict=True))
        if wanted := [name for name in absent if weights[name] > 0]:
            refuse_absent(wanted, unpaired)
        cost = f"raises the {metric.title} by {rise:.1%}"
    lineup.notes.append(Note(f"Left out {listed(absent)}, with no test table; that {cost}."))
    return without


def _own_loss(fit: Fit, metric: Metric) -> float:
    """On the rows that it was fitted on."""
    sample = fit.history.sample()
    return metric.cost(sample.predicted_by(fit.combination.blender), sample.y, sample.weight)
