"""The models that stand out on the held-out rows, put to the test of their test predictions."""

import math
from collections.abc import Callable, Iterator

from parimutuel.combining.undated import History
from parimutuel.core.checks import listed
from parimutuel.core.errors import Note
from parimutuel.evaluation.leaks import Agreement, Verdict, find_suspects, judge
from parimutuel.evaluation.suspects import sample_outcomes
from parimutuel.inputs.blend.stack import Stack

# Tables of more numbers than this are slow to read twice, so only a few of each sort are compared.
_LARGE_TABLE = 1_000_000
_MOST_IF_LARGE = 3


def judge_suspects(
    history: History, names: list[str], tested: list[str], read: Callable[[list[str]], Stack]
) -> dict[str, Agreement]:
    """`tested` are the models that have test tables, and `read` gives those of some of them."""
    places = [names.index(name) for name in tested]
    rows, x = sample_outcomes(history.predictions)
    x = x[:, places]
    truths = history.target.certain(history.y[rows]).reshape(len(x), -1)
    suspects, ordinary = find_suspects(x, truths)
    if not suspects.size:
        return {}
    n_rows, _, *width = history.predictions.shape
    if n_rows * math.prod(width) > _LARGE_TABLE:
        suspects = suspects[:_MOST_IF_LARGE]
        ordinary = ordinary[:_MOST_IF_LARGE]
    _, new = sample_outcomes(read([tested[model] for model in [*suspects, *ordinary]]))
    new = new[:, places]
    found = {}
    for model in suspects:
        agreement = judge(x[:, model], x[:, ordinary], truths, new[:, model], new[:, ordinary])
        if agreement:
            found[tested[model]] = agreement
    return found


def those_found(verdict: Verdict, agreements: dict[str, Agreement]) -> list[str]:
    return [name for name, agreement in agreements.items() if agreement.verdict is verdict]


def warn_of_leaks(agreements: dict[str, Agreement]) -> Iterator[Note]:
    if leaks := those_found(Verdict.LEAK, agreements):
        text = f"Left out {_changed(leaks, agreements)}."
        yield Note(text, advice="To use such a model all the same, pass {keep_wild}.")
    if doubtful := those_found(Verdict.DOUBTFUL, agreements):
        text = f"Kept {_changed(doubtful, agreements)}; or else to test rows of another kind."
        yield Note(text, advice="If it may have seen the truth, leave it out with {ignore}.")


def _changed(names: list[str], agreements: dict[str, Agreement]) -> str:
    held_out, test, _ = agreements[names[0]]
    whose = "its" if len(names) == 1 else f"for {names[0]!r}, the"
    cause = "a leak" if test >= held_out else "a leak, or to test rows in another order"
    return (
        f"{listed(names)}, whose lead on the held-out rows is not borne out. What set it apart "
        f"changes on the test rows: {whose} correlation with the other models goes from "
        f"{held_out:.2f} to {test:.2f}. That points to {cause}"
    )
