"""What the worker stores for the pages is only a cache."""

import pandas as pd
import pytest
import shops
from hosted import as_file
from parsed import chart, links_of
from recount import Recount, Visitor
from recounted_pages import assert_all_add_up
from shops import Shops

from parimutuel.server import memory
from parimutuel.server.dashboard import score_table
from parimutuel.server.models import Prepared

VIEWS = ["", "forecast/all/", "forecast/?round=r0&series=north", "chart.csv?round=r0"]
VIEWS += ["scores/", "scores/?scale=log", "scores.csv?by=shop&by=round&against=cy&from=r1"]


def views(hosted):
    """They use all that is stored."""
    paths = [*VIEWS, hosted.entrant("cy").get_absolute_url()]
    return dict(zip(paths, map(Visitor(hosted).read, paths), strict=True))


def as_a_new_process_sees(hosted):
    memory._kept.clear()
    return views(hosted)


def assert_nothing_is_stale(hosted):
    remembered = views(hosted)
    assert as_a_new_process_sees(hosted) == remembered
    Prepared.objects.all().delete()
    assert as_a_new_process_sees(hosted) == remembered


def test_the_pages_are_the_same_without_it():
    hosted = Shops()
    stored = hosted.contest.prepared.values_list("name", flat=True)
    assert sorted(stored) == ["asked", "log scores", "observed", "scores"]
    assert_nothing_is_stale(hosted)


def test_a_new_process_scores_nothing_again(monkeypatch):
    hosted = Shops()
    monkeypatch.delattr(score_table, "score_questions")
    assert as_a_new_process_sees(hosted)


def test_a_contest_too_large_to_prepare_has_the_same_pages(monkeypatch):
    hosted = Shops()
    prepared = as_a_new_process_sees(hosted)
    monkeypatch.setattr(score_table, "MOST_PREPARED", 0)
    assert as_a_new_process_sees(hosted) == prepared


def test_one_too_large_to_score_at_once_asks_for_fewer_rounds(monkeypatch):
    hosted = Shops()
    monkeypatch.setattr(score_table, "MOST_PREPARED", 0)
    monkeypatch.setattr(score_table, "MOST_AT_ONCE", 100)
    memory._kept.clear()
    Prepared.objects.all().delete()
    visitor = Visitor(hosted)
    assert "Choose fewer rounds" in visitor.read("scores/")
    assert visitor.get("scores.csv").status_code == 413
    assert "on 12 questions" in visitor.read(links_of(visitor.page("scores/"))["The latest round"])
    assert "Skill" in visitor.read(hosted.entrant("ann").get_absolute_url())


def test_it_follows_new_truth():
    hosted = Shops()
    views(hosted)
    revised = shops.questions(0).assign(truth=47, status=["void", "provisional", "final"] * 4)
    hosted.truth("r0", revised)
    views(hosted)  # While the standings are out of date.
    hosted.work()
    assert_all_add_up(Recount(hosted), "shop")
    lines = chart(Visitor(hosted).page("forecast/", series="north", round="r0"), "Shops")
    assert lines["Known now"] == {"2 Mar 2024": ["47 (provisional)"], "3 Mar 2024": ["47"]}
    assert_nothing_is_stale(hosted)


def test_it_follows_a_disqualification():
    hosted = Shops()
    before = Visitor(hosted).read("scores/")
    page = f"entrants/{hosted.entrant('ann').pk}/manage/"
    hosted.manage(page, do="ruling")
    views(hosted)  # While the standings are out of date.
    hosted.work()
    recount = Recount(hosted)
    assert recount.entrants == ["bob", "cy"]
    assert_all_add_up(recount, "shop")
    assert "ann" not in chart(recount.visitor.page("forecast/", **{"with": "ann"}), "Shops")
    assert_nothing_is_stale(hosted)

    hosted.manage(page, do="ruling", reinstate="1")
    hosted.work()
    assert recount.visitor.read("scores/") == before


def test_it_follows_new_names_for_ids():
    hosted = Shops()
    for names in [{"north": "Leeds", "west": "Bath"}, {"north": "York"}]:
        file = pd.DataFrame(names.items(), columns=["shop", "name"])
        hosted.must("post", "names", file=as_file(file))
        assert_all_add_up(Recount(hosted), "shop", names)
        assert f"Shops: {names['north']}" in Visitor(hosted).read("forecast/", series="north")
    assert_nothing_is_stale(hosted)


def test_it_follows_id_columns_that_are_renamed():
    hosted = Shops("number", n_rounds=0)
    hosted.open("r0", shops.questions(0))
    hosted.close("r0")
    assert "every shop" in Visitor(hosted).read("forecast/all/", round="r0")
    hosted.must("post", "rounds/r0/cancel")
    terms = {"name": "shops", "style": "rolling", "kind": "number", "id": "store\r\nday"}
    hosted.manage("manage/terms/", do="terms", **terms)
    hosted.open("r0", shops.questions(0).rename(columns={"shop": "store"}))
    hosted.close("r0")
    assert "every store" in Visitor(hosted).read("forecast/all/", round="r0")


def test_it_follows_a_round_that_is_made_again_with_other_series():
    hosted = Shops(n_rounds=1)
    hosted.open("r1", shops.questions(1, shops=["east"]))
    hosted.close("r1")
    before = Visitor(hosted).read("chart.csv", series="north")
    hosted.must("post", "rounds/r1/cancel")
    hosted.open("r1", shops.questions(1, shops=["zoo"]))
    hosted.close("r1")
    assert Visitor(hosted).read("chart.csv", series="north") == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda packed: b"",
        lambda packed: b"not what was stored",
        lambda packed: packed[: len(packed) // 2],
        lambda packed: packed[:200] + bytes(50) + packed[250:],
    ],
    ids=["emptied", "replaced", "cut", "overwritten"],
)
def test_damage_changes_no_page(damage):
    hosted = Shops()
    whole = as_a_new_process_sees(hosted)
    for stored in Prepared.objects.all():
        stored.packed = damage(bytes(stored.packed))
        stored.save()
    assert as_a_new_process_sees(hosted) == whole


def test_no_changed_byte_changes_a_download():
    hosted = Shops()
    whole = Visitor(hosted).read("forecast.csv")
    stored = Prepared.objects.filter(name="asked")
    packed = bytes(stored.get().packed)
    for place in range(0, len(packed), 11):
        stored.update(packed=packed[:place] + bytes([packed[place] ^ 4]) + packed[place + 1 :])
        memory._kept.clear()
        assert Visitor(hosted).read("forecast.csv") == whole, place
