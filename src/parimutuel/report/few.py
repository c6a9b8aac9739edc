"""Whether a few of many models are enough, and which."""

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.evaluation.comparison import Comparison
from parimutuel.report.summary import Summary
from parimutuel.targets.metric import Metric

# They are enough if they add no more than this share to the distance from a perfect score, or no
# more than a standard error.
_SMALL_SHARE = 0.01


def add_few(summary: Summary, comparison: Comparison, names: list[str], metric: Metric) -> None:
    if comparison.few is None:
        return
    models, submitted = comparison.few
    judge = comparison.judge
    combined = (comparison.decided or comparison).combined
    of_few = judge.score(metric, submitted).value
    of_all = judge.score(metric, combined).value
    perfect = judge.score(metric, comparison.target.certain(judge.y)).value
    gap = judge.difference(metric, submitted, combined)
    cost = -gap.value if metric.higher_is_better else gap.value
    are_enough = bool(cost <= max(_SMALL_SHARE * abs(of_all - perfect), gap.standard_error))

    chosen = [names[model] for model in models]
    summary.data["few"] = {"models": chosen, metric.key: of_few, "are_enough": are_enough}
    named = listed(chosen, len(chosen))
    scores = f"{metric.title} is {figure(of_few)}, against {figure(of_all)} with all"
    if are_enough:
        verb = "is" if len(chosen) == 1 else "are"
        text = (
            f"{plural(len(chosen), 'model')} {verb} enough: {named}. With no others the {scores}."
        )
        advice = "Name them with {only} to blend those alone."
    else:
        text = f"No few models are enough. With only {named}, the {scores}."
        advice = ""
    summary.notes.insert(0, Note(text, advice=advice))
