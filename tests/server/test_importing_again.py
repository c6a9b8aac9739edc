"""A later import passes over settled rounds, and yet does what one that read them all would."""

import pytest
from hosted import frame
from hubs import MODELS, ROUNDS, TRUTH, path_of, write, write_hub
from imported import SERIES, Imported, bring_in

from parimutuel.server.models import Round, Submission
from parimutuel.server.transfer import commands

pytestmark = pytest.mark.usefixtures("importing")


def test_only_the_latest_rounds_are_read_again(monkeypatch):
    write_hub()
    bring_in()
    read_folder = commands.read_folder
    read = []

    def noting_rounds(hub, rounds, *others):
        read.extend(round.id for round in rounds)
        return read_folder(hub, rounds, *others)

    monkeypatch.setattr(commands, "read_folder", noting_rounds)
    bring_in()
    assert read == ROUNDS[-3:]


def test_truth_is_revised_when_the_latest_imported_files_are_a_benchmarks():
    write_hub()
    write(SERIES, TRUTH.assign(target="cases"))
    bring_in(benchmark=["c-poor"])
    # As if the teams had moved to the server, and only the benchmark were still in the folder.
    of_teams = Submission.objects.exclude(entrant__name="c-poor")
    of_teams.filter(round__name__in=ROUNDS[2:]).update(is_imported=False)
    for week in range(2, len(ROUNDS)):
        path_of("a-good", week).unlink()
        path_of("b-fair", week).unlink()

    write(SERIES, TRUTH.assign(target="cases", observation=101))
    bring_in(benchmark=["c-poor"])
    truth = frame(Imported("flu").ask("get", f"rounds/{ROUNDS[0]}/truth.csv"))
    assert set(truth.truth) == {101}


def test_a_round_that_was_cancelled_comes_back_with_its_files():
    write_hub()
    bring_in()
    # As if it had closed here before its files came, and had then been cancelled.
    round = Round.objects.get(name=ROUNDS[-1])
    round.submissions.all().delete()
    Imported("flu").must("post", f"rounds/{round.name}/cancel")

    (contest,) = bring_in()["contests"]
    assert (contest["new_rounds"], contest["new_files"]) == (1, len(MODELS))
