"""Requests drawn from the API's own description: none may fail the server or break a schema."""

import os

import pytest
import schemathesis
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hosted import Hosted, answers_to, truth_of
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from parimutuel.server import limits
from parimutuel.server.api import api
from parimutuel.server.models import Submission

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


@pytest.fixture
def hosted():
    """With a closed round and an open one, so that requests get past their address."""
    hosted, truth = Hosted("number", entrants="a"), truth_of("number", 2)
    hosted.play("closed", truth, {"a": answers_to(truth, "number", 1, 0)})
    hosted.open("open", truth[["id"]])
    both = signals.request_started, signals.request_finished
    for it in both:  # As Django's own client does, to keep the test's transaction.
        it.disconnect(close_old_connections)
    yield hosted
    for it in both:
        it.connect(close_old_connections)


@pytest.mark.parametrize("label", OPERATIONS)
def test_no_request_breaks_it(label, hosted):
    operation, application, statuses = OPERATIONS[label], get_wsgi_application(), set()
    who = "a" if label.endswith(("submissions", "check", "{receipt}.csv")) else "organiser"
    headers = {"Authorization": f"Bearer {hosted.tokens[who]}", "Host": "localhost"}
    receipt = str(Submission.objects.get().receipt)
    cases = [operation.as_strategy(generation_mode=it) for it in schemathesis.GenerationMode]

    @given(st.one_of(cases), st.sampled_from(["open", "closed"] * 2 + [None]), TABLES | st.none())
    @settings(max_examples=EXAMPLES if "POST" in label else EXAMPLES // 4)
    def check(case, round, table):
        real = {"contest": "pets", "round": round, "receipt": receipt} if round else {}
        case.path_parameters |= {it: real[it] for it in case.path_parameters if it in real}
        if table and isinstance(case.body, dict) and "file" in case.body:
            case.body["file"] = table
        limits.counts.reset()
        with transaction.atomic():
            response = case.call(app=application, headers=headers)
            transaction.set_rollback(True)
        statuses.add(response.status_code)
        case.validate_response(response, checks=CHECKS)

    check()
    assert statuses - {401, 403, 404}
