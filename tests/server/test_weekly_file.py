"""A team sends one file to a hub, and it is taken or refused whole."""

import hashlib
import json
from datetime import timedelta
from pathlib import Path

import hubs
import pandas as pd
import pytest
from django.db import DatabaseError
from django.utils import timezone
from hosted import as_file, browser, content, frame, in_hours
from hosted_hub import COMING, KINDS, OPEN, PAST, import_hub

from parimutuel.server.hubs import hub_submissions
from parimutuel.server.models import Blob, Contest, Round, Submission, read_bytes
from parimutuel.server.worker import arrivals

FILE = hubs.submission("a-good", 3, KINDS)
CASES, TREND = "flu-cases", "flu-trend"


def send(hub, table=FILE, name="mine.csv", to="submissions", **fields):
    return hub.ask("post", to, "team", file=as_file(table, name), **fields)


def taken(hub, *arguments, **options):
    response = send(hub, *arguments, **options)
    assert response.status_code == 201, content(response)
    return response.json()


def faults(response):
    assert response.status_code == 422, content(response)
    return [
        (error["line"], error["column"], error["message"]) for error in response.json()["errors"]
    ]


def changed(row, **cells):
    table = FILE.astype(object)
    table.loc[row, list(cells)] = list(cells.values())
    return table


def in_round(contest, path, round=OPEN):
    return f"/api/contests/{contest}/rounds/{round}/{path}"


def receipts(hub, contest, who="team"):
    listed = hub.must("get", in_round(contest, "submissions"), who)
    return [(receipt["receipt"], receipt["counts"]) for receipt in listed]


def close(hub):
    for contest in hub.contests:
        hub.must("post", in_round(contest.name, "close"))
    hub.work()


def edit(name, change):
    path = Path("hub/hub-config") / name
    config = json.loads(path.read_text()) if path.exists() else {}
    change(config)
    path.write_text(json.dumps(config))
    import_hub()


def test_one_file_answers_every_contest_under_one_receipt(hub):
    data = FILE.to_csv(index=False, lineterminator="\r\n").encode()
    checked = send(hub, data, to="check").json()
    assert checked["contests"] == {CASES: 6, TREND: 6}
    assert receipts(hub, CASES) == []

    receipt = taken(hub, data)
    assert (receipt["round"], receipt["answered"]) == (OPEN, 12)
    assert receipt["sha256"] == hashlib.sha256(data).hexdigest()
    assert read_bytes(receipt["sha256"]) == data
    for contest in (CASES, TREND):
        assert receipts(hub, contest) == [(receipt["receipt"], True)]
    assert hub.must("get", "submissions", "team") == [receipt]

    download = in_round(CASES, f"submissions/{receipt['receipt']}.csv")
    assert hub.ask("get", download).status_code == 404  # Sealed, even from the organiser.
    close(hub)
    sent = FILE.query("target == 'cases'").value
    read = frame(hub.ask("get", download)).iloc[:, 3:].to_numpy().ravel()
    assert sorted(read) == pytest.approx(sorted(sent))


def test_a_fault_in_one_target_refuses_all(hub):
    first = taken(hub)
    n_blobs = Blob.objects.count()
    for to in ("submissions", "check"):
        ((line, column, _),) = faults(send(hub, changed(3, value=0.999), to=to))
        assert (line, column) == (5, "value")
    assert Blob.objects.count() == n_blobs
    assert receipts(hub, CASES) == [(first["receipt"], True)]


def test_a_failure_while_storing_leaves_no_part(hub, monkeypatch):
    save = Submission.save

    def fail_on_trend(submission, **options):
        if submission.round.contest.name == TREND:
            raise DatabaseError
        save(submission, **options)

    monkeypatch.setattr(Submission, "save", fail_on_trend)
    with pytest.raises(DatabaseError):
        send(hub)
    assert receipts(hub, CASES) == []


def test_a_later_file_replaces_the_earlier_one_whole(hub):
    first = taken(hub)["receipt"]
    second = taken(hub, FILE.query("target == 'cases'"))
    assert f"leaves out '{TREND}'" in second["notes"][-1]
    assert receipts(hub, TREND) == [(first, False), (second["receipt"], False)]
    assert [receipt["counts"] for receipt in hub.must("get", "submissions", "team")] == [
        False,
        True,
    ]
    close(hub)
    counted = Submission.objects.filter(entrant__name="team", is_counted=True)
    assert [upload.round.contest.name for upload in counted] == [CASES]


def test_the_file_that_arrived_last_counts_whichever_is_stored_last(hub):
    later = taken(hub, FILE.query("target == 'cases'"))
    earlier = {arrivals.KEY: timezone.now() - timedelta(minutes=1)}
    headers = {"Authorization": f"Bearer {hub.tokens['team']}"}
    response = browser().post(
        "/api/hubs/flu/submissions", {"file": as_file(FILE)}, headers=headers, **earlier
    )
    assert (response.status_code, response.json()["counts"]) == (201, False)
    assert (later["receipt"], True) in receipts(hub, CASES)
    assert not any(counts for _, counts in receipts(hub, TREND))


def test_a_file_spends_the_quota_once(hub):
    Contest.objects.update(daily_quota=2)
    send(hub, to="check")
    send(hub, changed(0, value=-1))
    taken(hub)
    taken(hub, FILE.query("target == 'trend'"))
    assert send(hub).status_code == 429


@pytest.mark.parametrize(("round", "says"), [(PAST[0], "has closed"), (COMING, "not opened")])
def test_a_round_that_is_not_open_takes_nothing(hub, round, says):
    response = send(hub, hubs.submission("a-good", hubs.ROUNDS.index(round), KINDS))
    assert response.status_code == 409
    assert says in content(response)
    assert f"open now: '{OPEN}'" in content(response)


def test_a_round_that_closes_while_the_file_is_read_takes_none_of_it(hub, monkeypatch):
    read = hub_submissions.read_weekly_file

    def read_and_freeze(*arguments):
        weekly = read(*arguments)
        Round.objects.filter(contest__name=TREND, name=OPEN).update(is_frozen=True)
        return weekly

    monkeypatch.setattr(hub_submissions, "read_weekly_file", read_and_freeze)
    assert send(hub).status_code == 409
    assert receipts(hub, CASES) == []


def test_the_file_names_its_round(hub):
    assert faults(send(hub, changed(0, reference_date=COMING)))[0][:2] == (2, "reference_date")
    ((line, column, message),) = faults(send(hub, FILE.assign(reference_date="2031-01-01")))
    assert (line, column) == (2, "reference_date")
    assert f"open now: '{OPEN}'" in message
    assert "no round 'x'" in faults(send(hub, round="x"))[0][2]

    name = f"{COMING}-team.csv"
    assert f"named for the round '{COMING}'" in taken(hub, name=name)["notes"][0]
    Round.objects.filter(name=COMING).update(opens=timezone.now())
    assert "Make the two agree" in faults(send(hub, name=name))[0][2]


def test_a_round_that_no_column_names_is_in_the_name_or_a_field(hub):
    with hubs.changed_tasks() as (entry,):
        today = timezone.now().date()
        due = {"start": str(today - timedelta(days=1)), "end": str(today + timedelta(days=2))}
        entry |= {"round_id_from_variable": False, "round_id": "spring", "submissions_due": due}
        for task in entry["model_tasks"]:
            task["task_ids"]["reference_date"]["optional"] = [OPEN]
    import_hub("named")
    hub.tokens["team"] = hub.must("post", "/api/hubs/named/entrants", json={"name": "t"})["token"]
    to = "/api/hubs/named/submissions"
    assert "Name the round" in faults(send(hub, to=to))[0][2]
    assert taken(hub, to=to, name="spring-team.csv")["round"] == "spring"
    assert taken(hub, to=to, round="spring")["round"] == "spring"


def test_a_date_must_fit_its_horizon(hub):
    table = changed([0, 1, 2], target_end_date=hubs.WEEKS[7])
    found = faults(send(hub, table))
    assert [fault[:2] for fault in found] == [(line, "target_end_date") for line in (2, 3, 4)]
    assert f"horizon 0, whose date is {OPEN}" in found[0][2]


def test_only_the_hubs_formats_are_taken_or_advised(hub):
    edit("admin.json", lambda admin: admin.update(file_format=["parquet"]))
    assert hub.must("get", "/api/hubs/flu")["file_formats"] == ["parquet"]
    assert "only .parquet files" in faults(send(hub))[0][2]
    assert taken(hub, FILE.to_parquet(), "mine.parquet")["answered"] == 12

    edit("tasks.json", lambda tasks: tasks["rounds"][0].update(file_format=["csv"]))
    assert "only .csv files" in faults(send(hub, FILE.to_parquet(), "mine.parquet"))[0][2]
    message = faults(send(hub, changed(0, value="1,5")))[0][2]
    assert "decimal points" in message
    assert "xlsx" not in message


def test_rows_that_the_hub_takes_and_no_contest_asks_for_are_passed_over(hub):
    import_hub("part", target="cases")
    hub.tokens["team"] = hub.must("post", "/api/hubs/part/entrants", json={"name": "t"})["token"]
    to = "/api/hubs/part/submissions"
    assert "18 rows for 'trend pmf'" in taken(hub, to=to)["notes"][0]
    assert faults(send(hub, changed(3, value=0.999), to=to))[0][0] == 5
    assert "No row answers" in faults(send(hub, FILE.query("target == 'trend'"), to=to))[0][2]


def test_a_round_that_was_opened_by_hand_has_the_hubs_checks(hub):
    table = hubs.submission("a-good", 5, KINDS)
    for contest in (CASES, TREND):
        fields = {"name": hubs.WEEKS[5], "closes": in_hours(1), "file": as_file(table)}
        hub.must("post", f"/api/contests/{contest}/rounds", **fields)
    assert taken(hub, table)["answered"] == 12
    assert "takes no column 'remark'" in faults(send(hub, table.assign(remark="x")))[0][2]


def with_samples(value):
    samples = FILE[:2].assign(output_type="sample", output_type_id=["1", "2"], value=[5, value])
    return pd.concat([FILE, samples])


@pytest.mark.parametrize("has_tasks", [True, False])
@pytest.mark.parametrize("to", ["submissions", in_round(CASES, "submissions")])
def test_a_misspelt_target_and_a_negative_sample_are_refused(hub, has_tasks, to):
    def ask_for_samples(config):
        params = {"type": "integer", "min_samples_per_task": 2, "max_samples_per_task": 2}
        value = {"type": "integer", "minimum": 0}
        outputs = config["rounds"][0]["model_tasks"][0]["output_type"]
        outputs["sample"] = {"output_type_id_params": params, "value": value}

    if has_tasks:
        edit("tasks.json", ask_for_samples)
    else:  # As release 0.1.0 left it.
        hub.hub.files.all().delete()
    misspelt = FILE.assign(target=FILE.target.mask(FILE.index > 5, "cazes"))
    assert faults(send(hub, misspelt, to=to))[0][:2] == (8, "target")
    assert [fault[:2] for fault in faults(send(hub, with_samples(-1), to=to))] == [(39, "value")]

    receipt = taken(hub, with_samples(1), to=to)["receipt"]
    assert receipts(hub, CASES) == [(receipt, True)]
    assert receipts(hub, TREND) == ([(receipt, True)] if to == "submissions" else [])


def test_a_hub_with_no_tasks_checks_by_its_contests_terms(hub):
    hub.hub.files.all().delete()
    assert "quantiles fall" in faults(send(hub, changed(0, value=1000)))[0][2]
    assert faults(send(hub, changed(0, location="XX")))[0][:2] == (2, "location")
    assert faults(send(hub, changed(0, output_type="quantiles")))[0][:2] == (2, "output_type")
    cdf = FILE[:1].assign(target="rate", output_type="cdf", value=0.5)  # It got no contest.
    assert "1 row for 'rate cdf'" in taken(hub, pd.concat([FILE, cdf]))["notes"][0]


def test_a_disqualified_model_cannot_send(hub):
    hub.entrant("team").in_group.update(is_disqualified=True)
    assert send(hub).status_code == send(hub, to="check").status_code == 403


def test_a_reset_of_access_seals_the_earlier_receipts(hub):
    taken(hub)
    hub.entrant("team").in_group.update(access_reset=timezone.now())
    (receipt,) = hub.must("get", "submissions", "team")
    assert receipt["sha256"] is receipt["answered"] is receipt["contests"] is None


def test_damage_to_one_part_leaves_the_others(hub):
    taken(hub)
    uploads = Submission.objects.filter(entrant__name="team")
    spoilt = uploads.get(round__contest__name=TREND).answers_id
    Blob.objects.filter(pk=spoilt).update(packed=b"spoilt")
    close(hub)
    damaged = dict(uploads.values_list("round__contest__name", "is_damaged"))
    assert damaged == {CASES: False, TREND: True}


def test_abstentions_are_noted_once_for_all_targets(hub):
    few = FILE[(FILE.location == "US") & ((FILE.target == "cases") | (FILE.horizon == 0))]
    assert taken(hub, few)["notes"] == [
        "It abstains on 9 of 12 questions in the contests that it answers.",
        f"To be ranked in '{CASES}', '{TREND}', answer 50% of the scored questions.",
    ]


def test_an_imported_file_has_one_receipt_for_all_its_targets(hub):
    hub.enrol("a-good")
    listed = hub.must("get", "submissions", "a-good")
    assert [(own["round"], set(own["contests"])) for own in listed] == [
        (round, {CASES, TREND}) for round in PAST
    ]


def test_a_file_that_is_imported_again_after_another_counts_again(hub):
    hub.enrol("a-good")
    for table in (FILE, FILE[FILE.location == "US"], FILE):
        hubs.write(hubs.path_of("a-good", 3), table)
        import_hub()
    listed = [own for own in hub.must("get", "submissions", "a-good") if own["round"] == OPEN]
    assert [(own["answered"], own["counts"]) for own in listed] == [
        (12, False),
        (4, False),
        (12, True),
    ]
