"""The forms in which a hub asks for its targets. Each can be the subject of one contest."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from parimutuel.inputs.hub.config import Hub, Round, Task, as_text
from parimutuel.inputs.hub.submissions import Question, question_of
from parimutuel.targets.output_type import output_type_names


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
        for key, asked in _questions_by_form(hub, round).items():
            form = forms.setdefault(key, Form(key))
            questions = [question for question, _ in asked]
            form.questions = list(dict.fromkeys([*form.questions, *questions]))
            form.tasks[round] = [task for _, task in asked]
    return list(forms.values())


def _questions_by_form(hub: Hub, round: Round) -> dict[str, list[tuple[Question, Task]]]:
    """A round's questions, each with the task that asks it, by the key of their form."""
    groups = defaultdict(list)
    for task in round.tasks:
        for question in _questions_of(hub, task):
            subject = (*question.subject, _needed_ids(question))
            groups[subject].append((question, task))

    by_key = {}
    for subject, asked in groups.items():
        columns = {name for _, task in asked for name, values in task.allowed.items() if values}
        by_key[json.dumps([*subject, sorted(columns)])] = asked
    return by_key


def _needed_ids(question: Question) -> tuple[str, ...]:
    """Optional levels may come and go within one form."""
    output = question.output
    if output.sampling:  # One contest has one set of rules for its samples.
        return (json.dumps(output.sampling),)
    if question.rules.has_optional_ids and output.required_ids:
        return tuple(sorted(output.required_ids))
    return tuple(sorted(output.ids))


def _questions_of(hub: Hub, task: Task) -> Iterator[Question]:
    names = [name for name in hub.target_columns if task.allowed.get(name)]
    choices = [map(as_text, task.allowed[name]) for name in names]
    for cells in product(*choices):
        target_keys = dict(zip(names, cells, strict=True))
        for output_type in output_type_names():
            if output_type in task.outputs:
                yield question_of(hub, task, target_keys, output_type)
