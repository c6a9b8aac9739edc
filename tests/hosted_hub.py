"""A small hub of two targets on a server, in the test's process. Its fourth round is open."""

from contextlib import nullcontext
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import patch

import hubs
from hosted import Hosted, as_file, browser, content, person

from parimutuel.server.models import Hub, Person, Token
from parimutuel.server.people import credentials
from parimutuel.server.transfer import commands
from parimutuel.server.worker import heartbeats

KINDS = ("quantile", "pmf")
PAST, OPEN, COMING = hubs.ROUNDS[:3], hubs.ROUNDS[3], hubs.ROUNDS[4]


def write_hub_under_way():
    """Into `hub`. The rounds keep their dates, and only their deadlines are moved to today."""
    hubs.write_hub(KINDS)
    hubs.write("hub/target-data/time-series.csv", hubs.TRUTH.assign(target="cases")[:9])
    for model in hubs.MODELS:
        hubs.path_of(model, 3).unlink()
        hubs.path_of(model, 4).unlink()
    end = (date.today() + timedelta(days=3) - date.fromisoformat(OPEN)).days
    with hubs.changed_tasks() as rounds:
        rounds[0]["submissions_due"] |= {"start": end - 6, "end": end}


def import_hub(name="flu", **options):
    usual = {"target": None, "benchmark": [], "ignore": [], "public": False, "schedule": True}
    # Another thread could not see the test's transaction.
    with patch.object(heartbeats, "beating", lambda _: nullcontext()):
        return commands.bring_in(Path("hub"), name=name, **usual | options)


class HostedHub(Hosted):
    """Relative paths are the hub's. It writes to the current folder."""

    def __init__(self, **options):
        self.organiser = Person.objects.order_by("pk").first() or person("boss", can_organise=True)
        self.tokens = {"organiser": credentials.issue(Token, person=self.organiser), None: None}
        self.page = "/hubs/flu/"
        write_hub_under_way()
        import_hub(**options)

    @property
    def hub(self):
        return Hub.objects.get(name="flu")

    @property
    def contests(self):
        return list(self.hub.contests.order_by("pk"))

    @property
    def contest(self):
        return self.contests[0]

    def ask(self, method, path, *arguments, **options):
        path = path if path.startswith("/") else f"/api/hubs/flu/{path}"
        return super().ask(method, path, *arguments, **options)

    def set_totals(self):
        """The nation's truths are first made the sums of its states'."""
        truth = hubs.truth_that_adds_up().assign(target="cases")[:9]
        self.must("post", "truth", file=as_file(truth), status="confirmed")
        return self.must("post", "totals", file=as_file(hubs.TOTALS))

    def send(self, who, contest, round=OPEN):
        """One target's rows, to its own contest."""
        kind = contest.hub_terms.output_type
        table = hubs.submission("a-good", hubs.ROUNDS.index(round), (kind,))
        path = f"/api/contests/{contest.name}/rounds/{round}/submissions"
        return self.ask("post", path, who, file=as_file(table))

    def press(self, who, path, expecting=302, **fields):
        response = browser(who).post(path, fields)
        assert response.status_code == expecting, content(response)
        return response
