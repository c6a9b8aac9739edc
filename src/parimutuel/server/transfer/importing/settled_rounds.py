"""The rounds of a hub's folder that an earlier import has read, and that have not changed since.

A weekly import passes over their files, so that it does not grow with the season.
"""

import hashlib
from collections import defaultdict
from pathlib import Path

from parimutuel import __version__
from parimutuel.inputs.hub import config
from parimutuel.inputs.hub.forms import list_forms
from parimutuel.inputs.hub.metadata import paths_of
from parimutuel.inputs.hub.models import list_files, list_models, round_in_name
from parimutuel.server.models import Hub, Round, Submission
from parimutuel.server.scoring.stored_rounds import used_by_market

# Of each contest's rounds with files that the market uses, the latest are always read. They show
# that the contest is still answered, and a new truth is checked against them.
_ALWAYS_READ = 3

Fingerprints = dict[str, str]  # By the round's id.


def take_fingerprints(described: config.Hub, options: object) -> Fingerprints:
    """Of all that decides what a round's files bring in."""
    inputs: defaultdict[str, list[object]] = defaultdict(list)
    for form in list_forms(described):
        for round in form.tasks:
            inputs[round.id].append(form.key)
    for model in list_models(described):
        metadata = [_hash(described.folder / path) for path in paths_of(model)]
        for path in list_files(described, model):
            if round_id := round_in_name(path.name, described.rounds):
                inputs[round_id].append((model, metadata, path.name, _hash(path)))
    return {
        round_id: hashlib.sha256(repr((__version__, options, own)).encode()).hexdigest()
        for round_id, own in inputs.items()
    }


def find_settled(name: str, fingerprints: Fingerprints) -> set[str]:
    hub = Hub.objects.filter(name=name).first()
    if not hub:
        return set()
    settled = {round for round, before in hub.settled.items() if fingerprints.get(round) == before}
    settled &= _closed_everywhere(hub)  # One may have been cancelled since.
    for contest in hub.contests.all():
        files = used_by_market(Submission.objects.filter(round__contest=contest, is_imported=True))
        answered = contest.rounds.filter(pk__in=files.values("round"))
        settled -= set(answered.order_by("-closes").values_list("name", flat=True)[:_ALWAYS_READ])
    return settled


def record(hub: Hub, fingerprints: Fingerprints) -> None:
    """Once the import is whole."""
    closed = _closed_everywhere(hub)
    hub.settled = {round: fingerprints[round] for round in sorted(closed & set(fingerprints))}
    hub.save(update_fields=["settled"])


def _closed_everywhere(hub: Hub) -> set[str]:
    """A round that is still open in any contest may yet take its files."""
    names = Round.objects.filter(contest__hub=hub).values_list("name", flat=True)
    return set(names) - set(names.filter(is_frozen=False))


def _hash(path: Path) -> str | None:
    """None for a file that cannot be read, which the import itself reports."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
