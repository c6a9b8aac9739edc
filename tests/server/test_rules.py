"""The rules of a hosted market, in the order of the manual."""

import hashlib
import sys
from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone
from hosted import (
    CLASSES,
    LEVELS,
    Hosted,
    answers_to,
    as_file,
    browser,
    content,
    frame,
    in_hours,
    person,
    truth_of,
)
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, mean_pinball_loss, mean_squared_error

from parimutuel.server.models import Contest, Heartbeat, Round
from parimutuel.server.scoring import scores
from parimutuel.server.worker import closing, heartbeats, loop

TRUTH = truth_of("classes", 60)
KINDS = ["classes", "number", "quantiles"]


def field(truth, kind="classes"):
    errors = {"a": 0.8, "b": 1.0, "c": 1.3}
    return {name: answers_to(truth, kind, it, n) for n, (name, it) in enumerate(errors.items())}


def loss(kind, truth, table):
    both = truth.merge(table)
    if kind == "classes":
        return log_loss(both.truth, both[CLASSES], labels=CLASSES)
    if kind == "number":
        return mean_squared_error(both.truth, both.iloc[:, -1])
    return np.mean([mean_pinball_loss(both.truth, both[str(it)], alpha=it) for it in LEVELS])


@pytest.mark.parametrize("kind", KINDS)
def test_scores_are_mean_losses_on_the_questions_answered(kind):
    hosted, truth = Hosted(kind), truth_of(kind, 60)
    answers = field(truth, kind)
    mean = truth[["id"]].join(sum(it.drop(columns="id") for it in answers.values()) / 3)
    mean.iloc[30:, 1:] = (answers["a"].iloc[30:, 1:] + answers["b"].iloc[30:, 1:]) / 2
    answers["c"] = answers["c"][:30].iloc[::-1]
    hosted.play("r1", truth, answers)
    told = hosted.standings()
    assert told["current"]
    for name, table in answers.items():
        assert told["entrants"][name]["score"] == pytest.approx(loss(kind, truth, table))
        assert told["entrants"][name]["coverage"] == len(table) / 60
    assert told["mean"]["score"] == pytest.approx(loss(kind, truth, mean))
    assert told["market"]["score"] == pytest.approx(loss(kind, truth, hosted.market("r1")))
    assert told["house"] + sum(it["credit"] for it in told["entrants"].values()) == pytest.approx(1)


def test_a_receipt_is_a_promise():
    hosted, (first, second, _) = Hosted(entrants="a"), field(TRUTH).values()
    hosted.open("r1", TRUTH[["id"]])
    hosted.submit("a", "r1", first)
    receipt = hosted.submit("a", "r1", second[:50]).json()
    assert receipt["sha256"] == hashlib.sha256(as_file(second[:50]).read()).hexdigest()
    assert hosted.try_to_submit("a", "r1", first.assign(cat=2)).status_code == 422
    assert hosted.must("get", "rounds/r1/submissions", "a")[-1]["receipt"] == receipt["receipt"]
    hosted.close("r1")
    assert_allclose(hosted.market("r1")[CLASSES][:50], second[CLASSES][:50], atol=0.02)
    assert hosted.market("r1")[CLASSES][50:].isna().all(axis=None)
    assert hosted.try_to_submit("a", "r1", first).status_code == 409


def test_the_answer_depends_on_neither_the_truth_nor_other_entrants():
    hosted, answers = Hosted(), field(TRUTH)
    hosted.open("r1", TRUTH[["id"]])
    files = [answers["a"], answers["a"].drop(columns="fox"), TRUTH, answers["a"].merge(TRUTH)]

    def told():
        replies = [hosted.try_to_submit("a", "r1", it).json() for it in files]
        return [{key: it.get(key) for key in ("errors", "notes", "answered")} for it in replies]

    before = told()
    assert before[0]["answered"] == len(TRUTH)
    hosted.truth("r1", TRUTH)
    hosted.submit("b", "r1", answers["b"])
    assert told() == before


def test_predictions_are_sealed_until_the_close_even_from_organisers():
    hosted, answers = Hosted(public=True), field(TRUTH)
    hosted.open("r1", TRUTH[["id"]])
    hosted.truth("r1", TRUTH)
    replaced, mine = (hosted.submit("a", "r1", answers[it]).json() for it in "ba")
    hosted.work()
    own = f"rounds/r1/submissions/{mine['receipt']}.csv"
    assert_allclose(frame(hosted.ask("get", own, "a"))[CLASSES], answers["a"][CLASSES])
    for who in ("b", "organiser", None):
        assert hosted.ask("get", own, who).status_code == 404
        assert hosted.ask("get", "rounds/r1/market.csv", who).status_code == 409
        assert not any(
            it["sha256"] or it["answered"]
            for it in hosted.must("get", "rounds/r1/submissions", who)
        )
        assert hosted.standings(who)["entrants"]["a"]["score"] is None
    assert hosted.must("get", "rounds/r1/submissions", "b") == []
    assert hosted.ask("get", "rounds/r1/truth.csv", "a").status_code == 409
    for path in ("", "rounds/", "rounds/r1/", "standings/", f"entrants/{hosted.entrant('a').pk}/"):
        page = content(browser().get(hosted.page + path))
        assert not any(it in page for it in (mine["receipt"], "<td>cat", "60 final"))

    hosted.must("post", "rounds/r1/close")
    assert hosted.ask("get", "rounds/r1/market.csv", "b").status_code == 202
    assert not hosted.standings()["current"]
    hosted.work()
    assert [it["sha256"] for it in hosted.must("get", "rounds/r1/submissions", None)] == [
        mine["sha256"]
    ]
    assert len(frame(hosted.ask("get", own, None))) == 60
    assert (
        hosted.ask("get", own.replace(mine["receipt"], replaced["receipt"]), "b").status_code == 404
    )


def test_deadlines_are_instants_and_a_closed_round_never_reopens():
    hosted = Hosted(zone="Asia/Kolkata", public=True)
    fields = {"name": "r1", "file": as_file(TRUTH[["id"]])}
    assert hosted.ask("post", "rounds", closes="2100-01-01T12:00", **fields).status_code == 422
    hosted.must("post", "rounds", name="r1", closes="2100-01-01T12:00-05:00", file=as_file(TRUTH))
    assert "1 Jan 2100, 22:30 IST" in content(browser().get(hosted.page))
    hosted.submit("a", "r1", field(TRUTH)["a"])
    assert hosted.ask("post", "rounds/r1/extend", json={"closes": in_hours(1)}).status_code == 409
    hosted.manage("rounds/r1/manage/", do="extend", closes="2100-01-02T05:30")
    assert hosted.must("get", "rounds")[0]["closes"] == "2100-01-02T00:00:00Z"
    assert "Extended" in content(browser().get(hosted.page + "rounds/r1/"))
    hosted.close("r1")
    assert hosted.ask("post", "rounds/r1/extend", json={"closes": in_hours(9)}).status_code == 409
    far_east = {"name": "r2", "closes": "2100-01-01T23:00+23:00", "file": as_file(TRUTH)}
    assert hosted.must("post", "rounds", **far_east)["closes"] == "2100-01-01T00:00:00Z"


def test_a_round_waits_for_an_upload_that_arrived_in_time():
    hosted = Hosted()
    hosted.open("r1", TRUTH[["id"]])
    heartbeats.beat("web", arrived := timezone.now())
    hosted.close("r1")
    assert hosted.try_to_submit("b", "r1", field(TRUTH)["b"]).status_code == 409
    late_to_be_read = browser().post(
        "/api/contests/pets/rounds/r1/submissions",
        {"file": as_file(field(TRUTH)["a"])},
        headers={"Authorization": f"Bearer {hosted.tokens['a']}"},
        **{"parimutuel.arrived": arrived},
    )
    assert late_to_be_read.status_code == 201
    heartbeats.beat("web", timezone.now())
    hosted.work()
    assert hosted.market("r1").notna().all(axis=None)


def test_a_stuck_request_cannot_hold_a_round_open():
    hosted = Hosted()
    heartbeats.beat("web", timezone.now() - timedelta(hours=1))
    hosted.open("r1", TRUTH[["id"]])
    Round.objects.update(closes=timezone.now() - timedelta(hours=0.2))
    hosted.work()
    assert hosted.must("get", "rounds")[0]["state"] == "closed"


def test_a_receipt_counts_though_another_machines_clock_closed_the_round_earlier():
    hosted = Hosted()
    hosted.open("r1", TRUTH[["id"]])
    hosted.submit("a", "r1", field(TRUTH)["a"])
    Round.objects.update(closes=timezone.now() - timedelta(minutes=1))
    hosted.work()
    assert hosted.market("r1").notna().all(axis=None)


def test_what_was_published_stays_and_uses_only_truth_from_before_the_deadline():
    """Two contests differ in a truth that comes after the deadline, but before the worker does."""
    later, markets = truth_of("classes", 60, 1), []
    for name, is_revised in [("plain", False), ("revised", True)]:
        hosted = Hosted(name=name)
        hosted.play("r1", TRUTH, field(TRUTH))
        first = content(hosted.ask("get", "rounds/r1/market.csv"))
        hosted.open("r2", later[["id"]])
        for who, table in field(later).items():
            hosted.submit(who, "r2", table)
        if is_revised:
            hosted.truth("r2", later)
        hosted.must("post", "rounds/r2/close")
        if is_revised:
            hosted.truth("r1", TRUTH.assign(truth="fox"))
        hosted.work()
        markets.append(content(hosted.ask("get", "rounds/r2/market.csv")))
    assert markets[0] == markets[1]
    hosted.manage(f"entrants/{hosted.entrant('a').pk}/manage/", do="ruling")
    closing.publish_round(hosted.contest.rounds.first())
    hosted.work()
    assert content(hosted.ask("get", "rounds/r1/market.csv")) == first


def test_truth_has_versions_and_scores_are_recomputed_whole():
    hosted, answers = Hosted(), field(TRUTH)
    hosted.play("r1", TRUTH, answers)
    before, revised = hosted.standings(), TRUTH.copy()
    revised.loc[:9, "truth"] = "dog"
    hosted.truth("r1", revised[:10], status="provisional")
    told = hosted.truth("r1", TRUTH[["id"]][50:], status="void")
    assert (told["provisional"], told["final"], told["void"]) == (10, 40, 10)
    assert hosted.standings() == before | {"current": False}
    hosted.work()
    score = hosted.standings()["entrants"]["a"]["score"]
    assert score == pytest.approx(loss("classes", revised[:50], answers["a"]))

    hosted.truth("r1", frame(hosted.ask("get", "rounds/r1/truth.csv")))  # As it was downloaded.
    assert hosted.truth("r1", TRUTH)["final"] == 60
    hosted.work()
    assert hosted.standings() == before
    assert hosted.contest.rounds.get().truths.count() == 4  # The download changed nothing.


def test_a_disqualification_is_logged_and_can_be_undone():
    hosted = Hosted()
    hosted.play("r1", TRUTH, field(TRUTH))
    before, page = hosted.standings(), f"entrants/{hosted.entrant('a').pk}/manage/"
    hosted.manage(page, do="ruling", reason="Used the truth")
    hosted.open("r2", TRUTH[["id"]])
    hosted.work()
    assert (list(hosted.standings()["entrants"]), hosted.standings()["disqualified"]) == (
        ["b", "c"],
        ["a"],
    )
    assert hosted.try_to_submit("a", "r2", field(TRUTH)["a"]).status_code == 403
    assert "Used the truth" in content(browser(hosted.organiser).get(hosted.page + "manage/log/"))
    hosted.manage(page, do="ruling", reinstate="1")
    hosted.work()
    assert hosted.standings() == before


def test_a_fixed_test_set_does_not_leak():
    hosted, truth = Hosted(fixed=True, daily_quota=3), truth_of("classes", 600)
    usage, answers = np.where(np.arange(600) < 300, "Public", "Private"), field(truth)
    public, private = truth[:300], truth[300:]
    hosted.open("test", truth[["id"]])
    hosted.truth("test", truth.assign(usage=usage))

    def shown_after(table):
        assert hosted.submit("a", "test", table).status_code == 201
        hosted.work()
        return hosted.standings("b")["entrants"]["a"]["score"]

    first = shown_after(answers["c"])
    assert first == float(f"{loss('classes', public, answers['c']):.3g}")
    probe = answers["c"].copy()
    probe.loc[299:, CLASSES] = np.eye(3)[[CLASSES.index(it) for it in truth.truth[299:]]]
    assert shown_after(probe) == first  # Right on all the private rows, and on one public one.
    assert shown_after(answers["a"]) < first
    spent = hosted.try_to_submit("a", "test", answers["a"])
    assert (spent.status_code, 0 < int(spent["Retry-After"]) <= 86401) == (429, True)
    assert (
        hosted.ask("post", "rounds/test/check", "a", file=as_file(answers["a"])).status_code == 200
    )
    told = hosted.standings()
    assert told["market"]["score"] is told["entrants"]["a"]["credit"] is told["house"] is None
    flipped = as_file(truth.assign(usage=usage[::-1]))
    assert hosted.ask("post", "rounds/test/truth", file=flipped).status_code == 409

    for name in "bc":
        hosted.submit(name, "test", answers[name])
    hosted.close("test")
    told = hosted.standings()
    assert told["entrants"]["a"]["score"] == pytest.approx(loss("classes", private, answers["a"]))
    assert told["market"]["score"] == pytest.approx(loss("classes", private, hosted.market("test")))
    assert told["market"]["score"] < told["entrants"]["a"]["score"]


def test_a_fixed_sets_market_never_sees_the_private_truth():
    truth, markets = truth_of("classes", 100).assign(usage=["public", "private"] * 50), []
    for name, given in [
        ("true", truth),
        ("other", truth.assign(truth=truth.truth.where(truth.usage == "public", "fox"))),
    ]:
        hosted = Hosted(name=name, fixed=True)
        hosted.open("test", truth[["id"]])
        hosted.truth("test", given)
        for who, table in field(truth).items():
            hosted.submit(who, "test", table)
        hosted.close("test")
        markets.append(hosted.market("test"))
    assert markets[0].equals(markets[1])


def test_a_fixed_sets_truth_that_comes_after_the_close_is_all_scored():
    hosted, answers = Hosted(fixed=True), field(TRUTH)
    hosted.play("test", TRUTH, answers)
    score = hosted.standings()["entrants"]["a"]["score"]
    assert score == pytest.approx(loss("classes", TRUTH, answers["a"]))


def test_one_persons_models_share_the_quota_of_a_fixed_set():
    hosted = Hosted(fixed=True, daily_quota=1)
    hosted.open("test", TRUTH[["id"]])
    hosted.contest.entrants.filter(name__in="ab").update(owner=person("owner"))
    assert [hosted.try_to_submit(it, "test", field(TRUTH)[it]).status_code for it in "abc"] == [
        201,
        429,
        201,
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_no_entrant_can_wreck_the_market(kind):
    """By turning absurd after the best record, with five copies that do the same."""
    truths, losses = [truth_of(kind, 80, seed) for seed in range(2)], {}
    for case in ("absent", "absurd"):
        hosted = Hosted(kind, case, "abcdefghij")
        for n, truth in enumerate(truths):
            answers = {it: answers_to(truth, kind, 1, seed) for seed, it in enumerate("abcd")}
            best = answers_to(truth, kind, 0.8, 9)
            if n:
                best.iloc[:, 1:] = [1.0, 0, 0] if kind == "classes" else 1e12
            copies = dict.fromkeys("efghij", best) if not n or case == "absurd" else {}
            hosted.play(f"r{n}", truth, answers | copies)
        losses[case] = loss(kind, truths[1], hosted.market("r1"))
    assert losses["absurd"] < 1.05 * losses["absent"]
    assert "Near-copies" in content(browser(hosted.organiser).get(hosted.page + "manage/people/"))


def test_ties_go_to_the_earlier_upload():
    hosted, answers = Hosted(), field(TRUTH)
    hosted.play("r1", TRUTH, {"c": answers["a"], "b": answers["c"], "a": answers["a"]})
    assert list(hosted.standings()["entrants"]) == ["c", "a", "b"]


def test_a_failed_job_is_shown_and_tried_again(monkeypatch):
    hosted = Hosted()
    hosted.play("r1", TRUTH, field(TRUTH))
    hosted.truth("r1", TRUTH, status="provisional")
    with monkeypatch.context() as patch:
        patch.setattr(scores, "skill", lambda *sums: 1 / 0)
        loop.work()
    assert "ZeroDivisionError" in content(browser(hosted.organiser).get(hosted.page + "manage/"))
    assert not hosted.standings()["current"]
    Contest.objects.update(retry_at=timezone.now())
    hosted.work()
    assert hosted.standings()["current"]


def test_a_job_is_left_to_its_worker_until_that_dies(monkeypatch):
    hosted = Hosted("number")
    hosted.open("r1", TRUTH[["id"]])
    Round.objects.update(closes=timezone.now() - timedelta(hours=1))
    heartbeats.beat("first", None)
    with monkeypatch.context() as patch:
        patch.setattr(closing, "publish_round", lambda round: sys.exit())
        for _ in range(2):
            with pytest.raises(SystemExit):
                loop.work("first")
            Contest.objects.update(retry_at=timezone.now())
    assert "lack of memory" in content(browser(hosted.organiser).get(hosted.page + "manage/"))
    loop.work("second")
    assert not hosted.standings()["current"]
    Heartbeat.objects.update(at=timezone.now() - timedelta(minutes=1))
    assert browser().get("/health").json() == {"status": "no worker"}
    loop.work("second")
    assert (hosted.standings()["current"], hosted.contest.failure) == (True, "")


def test_rounds_whose_deadlines_passed_unwatched_close_in_order():
    hosted = Hosted("number")
    for n in range(2):
        hosted.open(f"r{n}", truth_of("number", 5, n)[["id"]], hours=2 - n)
        hosted.submit("a", f"r{n}", field(truth_of("number", 5, n), "number")["a"])
        Round.objects.filter(name=f"r{n}").update(closes=timezone.now() + timedelta(microseconds=1))
    hosted.work()
    assert [it["state"] for it in hosted.must("get", "rounds")] == ["closed", "closed"]
    assert_allclose(
        hosted.market("r1").prediction, field(truth_of("number", 5, 1), "number")["a"].guess
    )
