"""The forms in which a hub asks for its targets. Each can be the subject of one contest."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from parimutuel.inputs.hub.config import Hub, Round, Task, as_text
from parimutuel.inputs.hub.submissions import COMBINED, Question, question_of


@dataclass
class Form:
    """A target and output type, for as long as its levels or categories and its columns last."""

    key: str
    questions: list[Question] = field(default_factory=list)  # They differ in details; oldest first.
    tasks: dict[Round, list[Task]] = field(default_factory=dict)

    @property
    def latest(self) -> Question:
        return self.questions[-1]


def list_forms(hub: Hub) -> list[Form]:
    forms: dict[str, Form] = {}
    for round in hub.rounds.values():
        asked: dict[tuple[str, str, tuple[str, ...]], list[tuple[Question, Task]]] = {}
        for task in round.tasks:
            for it in _questions_of(hub, task):
                asked.setdefault((it.target, it.output_type, _needed_ids(it)), []).append(
                    (it, task)
                )
        for what, pairs in asked.items():
            columns = {name for _, task in pairs for name, it in task.allowed.items() if it}
            key = json.dumps([*what, sorted(columns)])
            form = forms.setdefault(key, Form(key))
            form.questions = list(dict.fromkeys([*form.questions, *(it for it, _ in pairs)]))
            form.tasks[round] = [task for _, task in pairs]
    return list(forms.values())


def _needed_ids(question: Question) -> tuple[str, ...]:
    required = question.output.required_ids if question.output_type == "quantile" else None
    return tuple(sorted(required or question.output.ids))


def _questions_of(hub: Hub, task: Task) -> Iterator[Question]:
    names = [it for it in hub.target_columns if task.allowed.get(it)]
    for cells in product(*(map(as_text, task.allowed[it]) for it in names)):
        for kind in (it for it in COMBINED if it in task.outputs):
            yield question_of(hub, task, dict(zip(names, cells, strict=True)), kind)
