"""Truth has versions, says what changed, waits if it is doubtful, and leaks no private row."""

import numpy as np
import pandas as pd
import pytest
from hosted import Hosted, answers_to, as_file, browser, content, frame, truth_of

from parimutuel.server.scoring import ranking

ERRORS = {"a": 0.5, "b": 1, "c": 1.5, "d": 2}


def downloaded(hosted, **query):
    return frame(hosted.ask("get", "rounds/r1/truth.csv", **query))


def said(hosted, **fields):
    """What the page says after one of the truth's forms."""
    address = f"{hosted.page}rounds/r1/manage/"
    return content(browser(hosted.organiser).post(address, fields, follow=True))


@pytest.fixture
def fixed():
    hosted = Hosted("number", fixed=True)
    truth = truth_of("number", 100)
    hosted.open("r1", truth[["id"]])
    return hosted, truth


def n_public(hosted):
    return (downloaded(hosted).usage == "public").sum()


@pytest.mark.parametrize("first", ["left out", "private and empty", "no usage"])
def test_rows_that_come_later_are_private(fixed, first):
    hosted, truth = fixed
    table = truth[:30] if first == "no usage" else truth[:30].assign(usage="public")
    if first == "private and empty":
        table = pd.concat([table, truth[["id"]][30:].assign(usage="private")])
    hosted.truth("r1", table)
    hosted.submit("a", "r1", answers_to(truth, "number", 1, 0))
    hosted.truth("r1", truth[30:])
    usage = downloaded(hosted).usage
    assert (usage[30:] == "private").all()
    assert (usage[:30] == "public").sum() == (9 if first == "no usage" else 30)


def test_a_row_may_change_sides_until_it_could_have_been_scored(fixed):
    hosted, truth = fixed
    hosted.truth("r1", truth.assign(usage="public", truth=truth.truth[:30]))
    hosted.submit("a", "r1", answers_to(truth, "number", 1, 0))
    hosted.truth("r1", truth[30:].assign(usage="private"))
    assert n_public(hosted) == 30
    for rows, usage in ((truth[:1], "private"), (truth[-1:], "public")):
        moved = hosted.ask("post", "rounds/r1/truth", file=as_file(rows.assign(usage=usage)))
        assert moved.status_code == 409


def test_kaggles_ignored_rows_are_neither_public_nor_scored(fixed):
    hosted, truth = fixed
    usage = np.resize(["Public", "Private", "Ignored", "Private"], 100)
    told = hosted.truth("r1", truth.assign(Usage=usage))
    assert (told["final"], told["void"], n_public(hosted)) == (75, 25, 25)
    assert told["notes"] == []


def test_in_the_browser_a_random_split_must_be_asked_for(fixed):
    hosted, truth = fixed
    assert "No row is public" in said(hosted, do="truth", status="final", file=as_file(truth))
    told = said(hosted, do="truth", status="final", file=as_file(truth), split="on")
    assert "30 rows made public" in told


@pytest.mark.parametrize(("share", "expected"), [(0, 0), (0.5, 50)])
def test_a_script_may_choose_the_share(fixed, share, expected):
    hosted, truth = fixed
    hosted.truth("r1", truth, public_share=share)
    assert n_public(hosted) == expected


def with_a_typo(kind="number", times=100):
    """The worst entrant is also the highest, and so would win by the typo."""
    hosted = Hosted(kind, entrants=ERRORS, public=True)
    truth = truth_of(kind, 40)
    answers = {name: answers_to(truth, kind, error, 0) for name, error in ERRORS.items()}
    answers["d"].iloc[:, 1:] += 8
    typo = truth.copy()
    typo.loc[7, "truth"] *= times
    hosted.play("r1", typo, answers)
    return hosted, truth, typo


@pytest.mark.parametrize("kind", ["number", "quantiles"])
def test_a_truth_far_from_every_entrant_waits_until_it_is_corrected(kind):
    hosted, truth, typo = with_a_typo(kind)
    standings = hosted.standings()
    assert (list(standings["entrants"]), standings["held"]) == (list(ERRORS), 1)
    assert "waiting for the organisers" in content(browser().get(f"{hosted.page}standings/"))
    assert downloaded(hosted).status[7] == "held"

    for again in (typo, downloaded(hosted)):  # To repeat it is no word on it.
        assert hosted.truth("r1", again)["changed"].startswith("Nothing changed")
    assert "1 row corrected" in hosted.truth("r1", truth)["changed"]
    hosted.work()
    assert hosted.standings()["held"] == 0
    assert (downloaded(hosted).status == "final").all()


@pytest.mark.parametrize("by_script", [False, True])
def test_a_confirmed_truth_is_scored_and_not_held_again(by_script):
    hosted, _, typo = with_a_typo()
    if by_script:
        hosted.truth("r1", typo[7:8], status="confirmed")
    else:
        assert "00-7" in said(hosted)
        latest = hosted.contest.rounds.get().truths.last()
        assert "1 row confirmed" in said(hosted, do="confirm", version=latest.pk)
    hosted.truth("r1", typo, status="provisional")
    hosted.work()
    standings = hosted.standings()
    assert (standings["held"], standings["entrants"]["d"]["rank"]) == (0, 1)


def test_restoring_takes_a_confirmation_back():
    hosted, _, typo = with_a_typo()
    first = hosted.contest.rounds.get().truths.first()
    hosted.truth("r1", typo[7:8], status="confirmed")
    told = said(hosted, do="restore", version=first.pk)
    assert "as in version 1: 1 row no longer confirmed" in told
    hosted.work()
    assert hosted.standings()["held"] == 1


@pytest.mark.parametrize("times", [0.01, 10])
def test_a_slip_of_the_decimal_point_is_held(times):
    hosted = Hosted("number", entrants=ERRORS)
    truth = truth_of("number", 4).assign(truth=[120.5, 63, 295, 80])
    answers = {name: answers_to(truth, "number", ERRORS[name], ord(name)) for name in ERRORS}
    truth.loc[2, "truth"] *= times
    hosted.play("r1", truth, answers)
    assert downloaded(hosted).status.tolist() == ["final", "final", "held", "final"]


def test_a_held_truth_is_not_learned_from():
    """It is one that the market's own screen would keep, since the round has so few."""
    markets = []
    for name, value in {"typo": 5000, "empty": np.nan}.items():
        hosted = Hosted("number", name, entrants=ERRORS)
        for number in range(5):
            truth = truth_of("number", 4, number)
            answers = {who: answers_to(truth, "number", ERRORS[who], ord(who)) for who in ERRORS}
            hosted.open(f"r{number}", truth[["id"]])
            for who, table in answers.items():
                hosted.submit(who, f"r{number}", table)
            hosted.close(f"r{number}")  # The last truth has come, and nothing has scored it yet.
            truth.loc[0, "truth"] = value
            hosted.truth(f"r{number}", truth)
        markets.append(hosted.market("r4"))
    pd.testing.assert_frame_equal(*markets)


def test_a_whole_round_in_another_unit_is_held_and_a_real_jump_is_not():
    hosted, truth, _ = with_a_typo(times=3)
    assert hosted.standings()["held"] == 0
    hosted.truth("r1", truth.assign(truth=1000 * truth.truth))
    hosted.work()
    assert hosted.standings()["held"] == 40


def test_nothing_is_held_from_predictions_that_are_sealed(fixed):
    hosted, truth = fixed
    for name in "abc":
        hosted.submit(name, "r1", answers_to(truth, "number", 1, ord(name)))
    truth.loc[7, "truth"] *= 100
    hosted.truth("r1", truth.assign(usage="private"))
    hosted.work()
    assert downloaded(hosted).status[7] == "final"
    hosted.close("r1")
    assert downloaded(hosted).status[7] == "held"


def test_the_page_says_what_a_files_own_statuses_did():
    hosted, truth, _ = with_a_typo(times=1)
    table = truth.assign(status=["provisional"] * 5 + ["void"] * 2 + [""] * 33)
    told = said(hosted, do="truth", status="final", file=as_file(table))
    assert "5 rows made provisional, 2 rows made void" in told
    assert "made 5 rows provisional, and not final" in told
    assert "Line 7: did not record the truth of 2 rows that the file voids" in told


def test_an_earlier_version_can_be_downloaded_and_restored():
    hosted, truth, _ = with_a_typo(times=1)
    score = hosted.standings()["market"]["score"]
    hosted.truth("r1", truth.assign(truth=truth.truth + 5))
    first = hosted.contest.rounds.get().truths.first()
    assert downloaded(hosted, version=1).truth.tolist() == pytest.approx(truth.truth.tolist())
    assert hosted.ask("get", "rounds/r1/truth.csv", version=3).status_code == 404
    assert "truth.csv?version=1" in said(hosted)

    assert "40 rows corrected" in said(hosted, do="restore", version=first.pk)
    hosted.work()
    assert hosted.standings()["market"]["score"] == score
    assert hosted.contest.rounds.get().truths.count() == 3


def test_several_slips_in_one_round_are_all_held():
    hosted, truth, _ = with_a_typo(times=1)
    hosted.truth("r1", truth[:6].assign(truth=100 * truth.truth))
    hosted.work()
    assert hosted.standings()["held"] == 6


def test_a_truth_that_comes_just_as_scoring_starts_is_looked_at(monkeypatch):
    hosted, truth, _ = with_a_typo(times=1)
    hosted.truth("r1", truth, status="provisional")
    take_snapshot = ranking._take_snapshot

    def after_an_upload(contest):
        monkeypatch.undo()
        hosted.truth("r1", truth[:1].assign(truth=5000))
        return take_snapshot(contest)

    monkeypatch.setattr(ranking, "_take_snapshot", after_an_upload)
    hosted.work()
    assert hosted.standings()["held"] == 1
