"""A hub's totals: set for all its targets, given to an import, and kept by an archive."""

from pathlib import Path

import hubs
import pandas as pd
import pytest
from hosted import as_file, browser, content
from imported import SERIES, Imported, bring_in
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from static_sites import build

import parimutuel
from parimutuel import InputError
from parimutuel.server.models import Contest, Hub
from parimutuel.server.transfer import commands
from parimutuel.server.transfer.importing.hub_rounds import RoundImporter

TOTALS = Path("totals.csv")


def market(name, number):
    response = Imported(name).ask("get", f"rounds/{hubs.ROUNDS[number]}/market.csv")
    Path("market.csv").write_text(content(response))
    return pd.read_csv("market.csv", dtype={"location": str}, keep_default_na=False)


def with_totals(hub):
    contests = Contest.objects.filter(hub__name=hub).exclude(totals=None)
    return [contest.hub_terms.output_type for contest in contests.order_by("pk")]


def test_the_organiser_is_told_which_targets_are_left(hub):
    answer = hub.set_totals()
    assert answer["contests"] == ["flu-cases"]
    (note,) = answer["notes"]
    assert note.startswith("Left 'flu-trend' as it is: only numbers")
    assert with_totals("flu") == ["quantile"]
    assert content(hub.ask("get", "totals.csv")) == hubs.TOTALS
    assert "1 total of 2 parts" in content(browser(hub.organiser).get("/hubs/flu/manage/totals/"))
    assert hub.must("delete", "totals")["contests"] == ["flu-cases"]
    assert with_totals("flu") == []


def test_a_table_that_suits_no_target_is_refused_with_each_ones_reason(hub):
    """This hub's nation is no larger than its states, as with rates."""
    response = hub.ask("post", "totals", file=as_file(hubs.TOTALS))
    assert response.status_code == 422
    cases, trend = (error["message"] for error in response.json()["errors"])
    assert "for 'flu-cases', the truths of 'US' are not the sums" in cases
    assert "for 'flu-trend', only numbers" in trend


@pytest.mark.usefixtures("importing")
class TestImport:
    def test_every_round_is_what_forecast_makes_of_the_folder(self):
        hubs.write_hub_that_adds_up(("quantile", "pmf"))
        notes = bring_in(totals=TOTALS)["notes"]
        assert "took no totals from totals.csv: only numbers" in " ".join(notes)
        for number, round in enumerate(hubs.ROUNDS):
            published = market("flu-cases", number)
            assert_allclose(hubs.median_gaps(published, "0.5"), 0, atol=1e-9)
            written = parimutuel.forecast("hub", target="cases", round=round, totals=TOTALS)
            wide = written.predictions.astype({"horizon": int}).pivot(
                index=["horizon", "location"], columns="output_type_id", values="value"
            )
            ours = published.set_index(["horizon", "location"]).iloc[:, -3:]
            assert_allclose(ours, wide.loc[ours.index], atol=1e-6)
        for path in ("/hubs/flu/", "/contests/flu-cases/forecast/all/"):
            assert "The market adds up" in content(browser().get(path))

    def test_whole_numbers_still_add_up(self):
        hubs.write_hub_that_adds_up(value={"type": "integer", "minimum": 0})
        bring_in(totals=TOTALS)
        for number in range(len(hubs.ROUNDS)):
            published = market("flu", number)
            assert (published.iloc[:, -3:] % 1 == 0).all(axis=None)
            assert not hubs.median_gaps(published, "0.5").any()

    def test_they_are_set_before_a_running_server_could_publish_a_round(self, monkeypatch):
        hubs.write_hub_that_adds_up()
        run = RoundImporter.run
        seen = []

        def watched(*arguments, **options):
            seen.extend(with_totals("flu"))
            return run(*arguments, **options)

        monkeypatch.setattr(RoundImporter, "run", watched)
        bring_in(totals=TOTALS)
        assert seen == ["quantile"]

    def test_a_table_that_suits_nothing_imports_nothing(self):
        hubs.write_hub_that_adds_up()
        hubs.write(SERIES, hubs.TRUTH.assign(target="cases"))
        with pytest.raises(InputError, match=r"totals\.csv: the truths of 'US' are not the sums"):
            bring_in(totals=TOTALS)
        TOTALS.write_text("total,part\nUS,06\nUS,07\n")
        with pytest.raises(InputError, match="no series is called '07'"):
            bring_in(totals=TOTALS)
        assert not Hub.objects.exists()

    def test_importing_again_keeps_them_and_logs_nothing_more(self):
        hubs.write_hub_that_adds_up()
        for options in ({"totals": TOTALS}, {"totals": TOTALS}, {}):
            bring_in(**options)
            assert with_totals("flu") == ["quantile"]
        assert Contest.objects.get().entries.filter(text__startswith="Set 1 total").count() == 1

    def test_a_new_contest_has_the_totals_of_its_target(self):
        hubs.write_hub_that_adds_up()
        bring_in(totals=TOTALS)
        hubs.write_hub_that_adds_up(("quantile", "mean", "pmf"))
        bring_in()
        assert with_totals("flu") == ["quantile", "mean"]

    def test_an_archive_or_an_export_brings_them(self):
        hubs.write_hub_that_adds_up(("quantile", "pmf"))
        bring_in(totals=TOTALS)
        for name, place in {"whole": "hubs/flu", "alone": "flu-cases"}.items():
            commands.take_out(place, Path(name), as_hub=True)
            bring_in(name, name)
            assert with_totals(name) == ["quantile"]
        assert parimutuel.forecast("alone").summary["reproduced"]
        assert_frame_equal(market("whole-cases", 4), market("flu-cases", 4))

        Imported("whole-cases").must("delete", "totals")
        bring_in("whole", "whole")
        assert with_totals("whole") == []
        commands.take_out("hubs/whole", Path("removed"), as_hub=True)
        bring_in("removed", "removed")
        assert with_totals("removed") == []


def test_a_static_site_adds_up_and_says_so(folder):
    hubs.write_hub_that_adds_up()
    build("hub", "site", "--totals", TOTALS)
    assert "The market adds up" in Path("site/index.html").read_text()
    files = list(Path("site").glob("contests/*/rounds/*/market/*.csv"))
    assert len(files) == len(hubs.ROUNDS)
    for path in files:
        published = pd.read_csv(path, dtype={"location": str}, keep_default_na=False)
        assert_allclose(hubs.median_gaps(published, "0.5"), 0, atol=1e-9)
