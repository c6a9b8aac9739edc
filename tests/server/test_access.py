"""Who may do what, over every route. A route that is not in the table fails the first test."""

import re

import hubs
import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver
from hosted import Hosted, answers_to, as_file, browser, content, in_hours, person, truth_of
from hosted_hub import KINDS, OPEN, HostedHub

from parimutuel.server.api.routes import api
from parimutuel.server.models import Invitation, Person, Token
from parimutuel.server.people import credentials

# A stranger organises another contest. A rival is another entrant in this one.
ALL = {"visitor", "stranger", "rival", "owner", "organiser"}
KNOWN, HOSTS, OWNER, ORGANISER = (
    ALL - {"visitor"},
    {"stranger", "organiser"},
    {"owner"},
    {"organiser"},
)
ENTRANTS, NOBODY = {"owner", "rival"}, set()
# Those of these who can see the contest: all if it is public, and else only its own people.
INSIDE = {"rival", "owner", "organiser"}

C, R, E = (
    "contests/<contest>/",
    "contests/<contest>/rounds/<round>/",
    "contests/<contest>/entrants/<int:entrant>/",
)
# These are tried in a hub, whose contests are about time and have closed rounds.
FORECASTS = [C + page for page in ("forecast/", "forecast/all/", "forecast.csv", "chart.csv")]
# So are these, since a number can add up and a class cannot.
TOTALS = [C + "totals.csv", f"api/{C}totals.csv", f"api/{C}totals"]
PAGES = {
    "": ALL,
    "health": ALL,
    "sign-in/": ALL,
    "sign-out/": ALL,
    "sign-up/": NOBODY,  # While no contest is open to all.
    "join/<secret>/": ALL,  # Who have the link.
    "welcome/<uidb64>/<token>/": ALL,
    "account/": KNOWN,
    "new/": HOSTS,
    "new/hub/": HOSTS,
    C: ALL,
    **{
        C + it: ALL
        for it in ("standings/", "standings.csv", "about/", "files/<int:number>", "rounds/")
    },
    **dict.fromkeys([*FORECASTS, C + "scores/", C + "scores.csv"], ALL),
    C + "enter/": KNOWN,
    C + "ceilings.csv": NOBODY,  # It has none.
    C + "manage/ceilings/": ORGANISER,
    C + "names.csv": ALL,
    C + "manage/names/": ORGANISER,
    C + "totals.csv": ALL,
    C + "manage/totals/": ORGANISER,
    "hubs/<hub>/manage/totals/": ORGANISER,
    "hubs/<hub>/names.csv": ALL,
    "hubs/<hub>/manage/names/": ORGANISER,
    **{C + "manage/" + it: ORGANISER for it in ("", "people/", "settings/", "terms/", "log/")},
    **{C + "manage/" + it: ORGANISER for it in ("export.zip", "hub.zip")},
    **{R + it: ALL for it in ("", "questions.csv", "template.csv")},
    R + "manage/": ORGANISER,
    # The round is still open.
    R + "market.csv": NOBODY,
    R + "median.csv": NOBODY,
    R + "mean.csv": NOBODY,
    R + "truth.csv": ORGANISER,
    R + "submissions/<uuid:receipt>.csv": OWNER,
    E: ALL,
    E + "submit/": OWNER,
    E + "manage/": ORGANISER,
    **dict.fromkeys(["api/docs", "api/openapi.json"], ALL),
    "api/": NOBODY,
    "hubs/<hub>/": ALL,
    "hubs/<hub>/manage/hub.zip": ORGANISER,
    "hubs/<hub>/rounds/": ALL,
    "hubs/<hub>/enter/": KNOWN,
    "hubs/<hub>/manage/tasks/": ORGANISER,
    "hubs/<hub>/entrants/<int:entrant>/submit/": OWNER,
    "hubs/<hub>/manage/ceilings/": ORGANISER,
    "hubs/<hub>/rounds/<round>/manage/": ORGANISER,
    "hubs/<hub>/entrants/<int:entrant>/manage/": ORGANISER,
    "hubs/<hub>/entrants/<int:entrant>/metadata/": OWNER,
    **{f"hubs/<hub>/manage/{page}": ORGANISER for page in ("", "people/", "settings/", "log/")},
}
C, R = "api/contests/<contest>", "api/contests/<contest>/rounds/<round>/"
API = {
    ("get", "api/contests"): ALL,
    ("post", "api/contests"): HOSTS,
    **{("get", C + it): ALL for it in ("", "/standings", "/rounds", "/scores.csv")},
    **{("get", C + it): ORGANISER for it in ("/export.zip", "/hub.zip")},
    ("post", R + "cancel"): NOBODY,  # It has an upload.
    ("post", R + "questions"): NOBODY,  # Likewise.
    **{("post", C + it): ORGANISER for it in ("/entrants", "/rounds")},
    **{("post", R + it): ORGANISER for it in ("extend", "close", "truth")},
    **{("post", R + it): ENTRANTS for it in ("submissions", "check")},
    ("post", R + "choose"): NOBODY,  # It is not a fixed test set.
    **{("get", R + it): ALL for it in ("submissions", "questions.csv", "template.csv")},
    ("get", R + "market.csv"): NOBODY,
    ("get", R + "median.csv"): NOBODY,
    ("get", R + "mean.csv"): NOBODY,
    ("get", R + "truth.csv"): ORGANISER,
    ("get", R + "submissions/<uuidstr:receipt>.csv"): OWNER,
    ("get", "api/hubs"): ALL,
    ("get", "api/hubs/<hub>/hub.zip"): ORGANISER,
    ("post", "api/hubs/<hub>/metadata"): ENTRANTS,
    ("post", "api/hubs/<hub>/designate"): ORGANISER,
    ("get", "api/hubs/<hub>"): ALL,
    ("get", "api/hubs/<hub>/rounds"): ALL,
    ("post", "api/hubs/<hub>/entrants"): ORGANISER,
    ("post", "api/hubs/<hub>/truth"): ORGANISER,
    ("post", C + "/truth"): ORGANISER,
    ("post", "api/hubs/<hub>/submissions"): ENTRANTS,
    ("get", "api/hubs/<hub>/submissions"): ENTRANTS,
    ("post", "api/hubs/<hub>/check"): ENTRANTS,
    ("post", "api/hubs/<hub>/ceilings"): ORGANISER,
    ("delete", "api/hubs/<hub>/ceilings"): ORGANISER,
    ("post", C + "/ceilings"): NOBODY,  # It asks for probabilities.
    ("delete", C + "/ceilings"): ORGANISER,
    ("get", C + "/names.csv"): ALL,
    ("post", C + "/names"): ORGANISER,
    ("delete", C + "/names"): ORGANISER,
    ("get", "api/hubs/<hub>/names.csv"): ALL,
    ("post", "api/hubs/<hub>/names"): ORGANISER,
    ("delete", "api/hubs/<hub>/names"): ORGANISER,
    ("get", C + "/totals.csv"): ALL,
    ("post", C + "/totals"): ORGANISER,
    ("delete", C + "/totals"): ORGANISER,
    ("get", "api/hubs/<hub>/totals.csv"): ALL,
    ("post", "api/hubs/<hub>/totals"): ORGANISER,
    ("delete", "api/hubs/<hub>/totals"): ORGANISER,
    ("get", C + "/ceilings.csv"): NOBODY,  # It has none.
}
TRUTH = truth_of("classes", 5)
NAMES = "id,name\n00-0,First\n"
HUB_NAMES = "location,name\nUS,United States\n"
ANSWERS = answers_to(TRUTH, "classes", 1, 0)


def routes(patterns, prefix=""):
    for it in patterns:
        if isinstance(it, URLResolver):
            yield from routes(it.url_patterns, prefix + str(it.pattern))
        else:
            yield prefix + str(it.pattern)


def test_every_route_is_in_the_table():
    assert set(routes(get_resolver().url_patterns)) == {*PAGES, *(path for _, path in API)}
    described = api.get_openapi_schema()["paths"]
    assert sum(map(len, described.values())) == len(API)


class World:
    def __init__(self, is_public):
        self.hosted = hosted = Hosted(entrants=["owner", "rival"], public=is_public)
        other = Hosted(name="other", entrants=["stranger"])
        self.people = {"visitor": None, "stranger": other.organiser, "organiser": hosted.organiser}
        for name in ENTRANTS:
            self.people[name] = person(name)
            hosted.contest.entrants.filter(name=name).update(owner=self.people[name])
            hosted.contest.members.add(self.people[name])
        hosted.tokens |= {"visitor": None, "stranger": other.tokens["organiser"]}
        hosted.tokens["stranger's entrant"] = other.tokens["stranger"]
        hosted.open("r1", TRUTH[["id"]])
        hosted.truth("r1", TRUTH)
        hosted.must("post", "names", file=as_file(NAMES))
        hosted.manage("manage/settings/", do="attach", file=as_file(TRUTH))
        self.parts = {
            "contest": "pets",
            "round": "r1",
            "entrant": hosted.entrant("owner").pk,
            "receipt": hosted.submit("owner", "r1", ANSWERS).json()["receipt"],
            "number": hosted.contest.attachments.get().pk,
            "secret": credentials.issue(Invitation, contest=hosted.contest),
            "uidb64": "MQ",
            "token": "wrong",
        }

    def has(self, route):
        return "<hub>" not in route and route not in FORECASTS + TOTALS

    def observations(self):
        self.hosted.contest.group.update(date_column="id")
        return {"file": as_file(TRUTH)}

    def address(self, route, **parts):
        return "/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda it: str((self.parts | parts)[it[1]]), route)


class HubWorld(World):
    """For the routes that name a hub. Its people have the same roles."""

    def __init__(self, is_public):
        self.hosted = hosted = HostedHub(public=is_public)
        hosted.set_totals()
        hosted.must("post", "names", file=as_file(HUB_NAMES))
        other = Hosted(name="other", entrants=["stranger"])
        self.people = {"visitor": None, "stranger": other.organiser, "organiser": hosted.organiser}
        for name in ENTRANTS:
            hosted.enrol(name)
            self.people[name] = person(name)
            hosted.entrant(name).in_group.update(owner=self.people[name])
            self.people[name].joined.add(*hosted.contests)
        hosted.tokens |= {"visitor": None, "stranger": other.tokens["organiser"]}
        hosted.tokens["stranger's entrant"] = other.tokens["stranger"]
        self.parts = {"hub": "flu", "round": OPEN, "entrant": hosted.entrant("owner").pk}
        self.parts["contest"] = hosted.contest.name

    def has(self, route):
        return "<hub>" in route or route in FORECASTS + TOTALS

    def observations(self):
        return {"file": as_file(hubs.TRUTH)}


@pytest.fixture(params=[World, HubWorld])
def make_world(request, folder):
    return request.param


def is_let_in(response):
    is_turned_away = response.status_code in {401, 403, 404, 409}
    assert response.status_code < 500 or "status" in response.json()
    return not is_turned_away and not response.get("Location", "").startswith("/sign-in/")


def allowed(route, roles, is_public):
    names_something = "<contest>" in route or "<hub>" in route
    return roles & INSIDE if names_something and not is_public else roles


@pytest.mark.parametrize("is_public", [True, False])
def test_pages(make_world, is_public):
    world = make_world(is_public)
    browsers = {role: browser(it) for role, it in world.people.items()}
    for route, roles in PAGES.items():
        if not world.has(route):
            continue
        expected = allowed(route, roles, is_public)
        found = {role for role in ALL if is_let_in(browsers[role].get(world.address(route)))}
        assert found == expected, route
        for role in ALL - expected:
            posted = browsers[role].post(world.address(route), {"do": "close"})
            assert posted.status_code == 405 or not is_let_in(posted), (route, role)


@pytest.mark.parametrize("is_public", [True, False])
def test_api(make_world, is_public):
    world = make_world(is_public)
    for (method, route), roles in API.items():
        if not world.has(route):
            continue
        found = set()
        for role in [*ALL, "stranger's entrant"]:
            with transaction.atomic():
                body = body_for(route, world) if method == "post" else {}
                response = world.hosted.ask(method, world.address(route), role, **body)
                transaction.set_rollback(True)
            assert response.status_code != 422, content(response)
            found |= {role} if is_let_in(response) else set()
        expected = allowed(route, roles, is_public)
        assert found == expected | ({"stranger's entrant"} if "visitor" in expected else set()), (
            route
        )


def body_for(route, world):
    if route.endswith(("<contest>/truth", "<hub>/truth")):
        return world.observations()
    answers = hubs.submission("a-good", 3, KINDS) if "<hub>" in route else ANSWERS
    bodies = {
        "metadata": {"file": as_file("license: CC-BY-4.0", "model.yml")},
        "designate": {"json": {"name": "owner", "designated": False}},
        "contests": {"json": {"name": "new", "kind": "number", "id": ["id"]}},
        "entrants": {"json": {"name": "new"}},
        "rounds": {"name": "new", "closes": in_hours(1), "file": as_file(TRUTH)},
        "extend": {"json": {"closes": in_hours(2)}},
        "questions": {"file": as_file(TRUTH)},
        "truth": {"file": as_file(TRUTH)},
        "submissions": {"file": as_file(answers)},
        "check": {"file": as_file(answers)},
        "ceilings": {"file": as_file("location,ceiling\nUS,1000\n")},
        "names": {"file": as_file(HUB_NAMES if "<hub>" in route else NAMES)},
        "totals": {"file": as_file(hubs.TOTALS)},
        "choose": {"json": {"receipt": None}},
    }
    return bodies.get(route.rpartition("/")[2], {})


def test_a_private_contest_looks_like_one_that_does_not_exist():
    world = World(is_public=False)
    for role in ("visitor", "stranger"):
        real, unreal = (
            world.hosted.ask("get", f"/api/contests/{it}", role) for it in ("pets", "pots")
        )
        assert (real.status_code, real.json()) == (unreal.status_code, unreal.json())
        assert "pets" not in content(browser(world.people[role]).get("/"))
        assert "pets" not in content(world.hosted.ask("get", "/api/contests", role))


def test_one_contests_things_cannot_be_reached_through_another():
    world = World(is_public=True)
    stranger, token = browser(world.people["stranger"]), Token.objects.get(entrant__name="owner")
    for route in PAGES:
        if "<int:" in route and world.has(route):
            assert stranger.get(world.address(route, contest="other")).status_code == 404
    attempts = {
        "/contests/other/manage/people/": {"do": "revoke", "link": Invitation.objects.get().pk},
        "/contests/other/manage/settings/": {"withdraw": world.parts["number"]},
        "/account/": {"do": "revoke", "token": token.pk},
    }
    for path, fields in attempts.items():
        assert stranger.post(path, fields).status_code == 404
    own_page = f"/contests/pets/entrants/{world.hosted.entrant('rival').pk}/submit/"
    assert (
        browser(world.people["rival"])
        .post(own_page, {"do": "revoke", "token": token.pk})
        .status_code
        == 404
    )
    assert stranger.post("/contests/pets/enter/", {"do": "enter", "name": "x"}).status_code == 403


def test_another_site_cannot_act_for_a_signed_in_organiser():
    hosted, client = Hosted(), Client(enforce_csrf_checks=True)
    hosted.open("r1", TRUTH[["id"]])
    client.force_login(Person.objects.get())
    assert client.post(hosted.page + "rounds/r1/manage/", {"do": "close"}).status_code == 403
    assert client.post("/api/contests/pets/rounds/r1/close").status_code == 401
