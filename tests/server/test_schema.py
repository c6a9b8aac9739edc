"""Requests drawn from the API's own description: none may fail the server or break a schema."""

import os

import hubs
import pytest
import schemathesis
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hosted import Hosted, answers_to, as_file, in_hours, truth_of
from hosted_hub import KINDS, OPEN, HostedHub
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from parimutuel.server import limits
from parimutuel.server.api.routes import api
from parimutuel.server.models import Contest, Submission

EXAMPLES = int(os.environ.get("API_EXAMPLES", "40"))  # Raise it for a longer search.
SCHEMA = schemathesis.openapi.from_dict(api.get_openapi_schema())
OPERATIONS = {it.ok().label: it.ok() for it in SCHEMA.get_all_operations()}
CHECKS = [
    schemathesis.checks.not_a_server_error,
    status_code_conformance,
    response_schema_conformance,
]

CELLS = st.sampled_from(
    ["00-0", "00-1", "", "NA", "1", "-1e400", "0.5", "1,5", '"', "\0", "é", "=1"]
)
HEADERS = [
    "id",
    "id,truth",
    "id,truth,status",
    "id,x",
    "id,id",
    "id,output_type,output_type_id,value",
]
LINES = st.lists(st.lists(CELLS, min_size=1, max_size=4).map(",".join), max_size=3)
TABLES = st.builds(
    lambda top, rest: "\n".join([top, *rest]).encode(), st.sampled_from(HEADERS), LINES
)


NAMES = b"id,id_name,location,location_name\n00-0,First,US,United States\n"
# Chance seldom draws a whole valid body, so some of its fields are put right.
VALID = {
    "contests": {"name": "new", "kind": "number", "id": ["id"]},
    "entrants": {"name": "new"},
    "rounds": {"name": "new", "closes": in_hours(2), "file": b"id\n00-0\n"},
    "extend": {"closes": in_hours(2)},
    "choose": {"receipt": None},
    "questions": {"file": b"id\n00-0\n", "rest": True},
    "truth": {"file": b"id,truth\n00-0,1\n"},
    **dict.fromkeys(["submissions", "check"], {"file": b"id,x\n00-0,1\n"}),  # noqa: RUF024
    "ceilings": {"file": b"id,location,ceiling\n00-0,US,9\n", "column": "ceiling", "target": []},
    "names": {"file": NAMES, "column": ""},
    "totals": {"file": hubs.TOTALS.encode()},
    "metadata": {"file": b"license: CC0-1.0\n"},
    "designate": {"name": "a", "designated": False},
}
HUB_TRUTH = {"file": b"location,date,value\nUS,2024-01-06,100\n"}
WEEKLY = {"file": hubs.submission("a-good", 3, KINDS).to_csv(index=False).encode(), "round": OPEN}
VALID_IN_HUB = {"submissions": WEEKLY, "check": WEEKLY, "truth": HUB_TRUTH}
FOR_ENTRANTS = ("submissions", "check", "choose", "{receipt}.csv", "metadata")


@pytest.fixture
def hosted(label, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hosted = a_hub() if "{hub}" in label or "totals" in label else a_contest()
    both = signals.request_started, signals.request_finished
    for it in both:  # As Django's own client does, to keep the test's transaction.
        it.disconnect(close_old_connections)
    yield hosted
    for it in both:
        it.connect(close_old_connections)


def a_hub():
    hosted = HostedHub()
    hosted.enrol("a")
    hosted.set_totals()
    hosted.must("post", "names", file=as_file(NAMES))
    return hosted


def a_contest():
    """With a round in each state, so that requests get past their address."""
    hosted, truth = Hosted("number", entrants="a", date_column="id"), truth_of("number", 2)
    hosted.play("closed", truth, {"a": answers_to(truth, "number", 1, 0)})
    hosted.open("open", truth[["id"]])
    hosted.must("post", "ceilings", file=as_file("id,ceiling\n00-0,1000\n"))
    hosted.must("post", "names", file=as_file(NAMES))
    later = {"opens": in_hours(1), "closes": in_hours(1.5), "file": as_file(truth)}
    hosted.must("post", "rounds", name="scheduled", **later)
    return hosted


@pytest.mark.parametrize("label", OPERATIONS)
def test_no_request_breaks_it(label, hosted):
    operation, application, statuses = OPERATIONS[label], get_wsgi_application(), set()
    who = "a" if label.endswith(FOR_ENTRANTS) else "organiser"
    Contest.objects.update(is_fixed=label.endswith("choose"))
    headers = {"Authorization": f"Bearer {hosted.tokens[who]}", "Host": "localhost"}
    receipt = str(Submission.objects.last().receipt)
    names = {"contest": hosted.contest.name, "hub": "flu", "receipt": receipt}
    last_part = label.rpartition("/")[2]
    valid = (VALID | VALID_IN_HUB if "{hub}" in label else VALID).get(last_part, {})
    cases = [operation.as_strategy(generation_mode=it) for it in schemathesis.GenerationMode]
    rounds = st.sampled_from(["open", "closed", "scheduled", None])

    @given(st.one_of(cases), rounds, st.sampled_from(["", *valid, "all"]), TABLES | st.none())
    @settings(max_examples=EXAMPLES if valid else EXAMPLES // 2)
    def check(case, round, left_as_drawn, table):
        real = names | {"round": round} if round else {}
        case.path_parameters |= {it: real[it] for it in case.path_parameters if it in real}
        if isinstance(case.body, dict) and left_as_drawn != "all":
            case.body |= {"file": table} if table and "file" in valid else {}
            case.body |= {name: it for name, it in valid.items() if name != left_as_drawn}
        limits.counts.reset()
        with transaction.atomic():
            response = case.call(app=application, headers=headers)
            transaction.set_rollback(True)
        statuses.add(response.status_code)
        case.validate_response(response, checks=CHECKS)

    check()
    assert statuses & {200, 201}
