"""A contest's archive of plain tables."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hosted import CLASSES, Hosted, answers_to, as_file, browser, truth_of
from pandas.testing import assert_frame_equal

import parimutuel


def exported(hosted):
    response = browser(hosted.organiser).get(hosted.page + "manage/export.zip")
    archive = zipfile.ZipFile(io.BytesIO(response.getvalue()))
    return archive, lambda name: pd.read_csv(archive.open(f"{name}.csv"), dtype={"id": str})


@pytest.mark.parametrize("kind", ["classes", "number", "quantiles"])
def test_it_holds_what_was_sent_and_published_and_nothing_sealed(kind):
    hosted, sent = Hosted(kind), []
    for n in range(2):
        truth = truth_of(kind, 4, n)
        answers = {it: answers_to(truth, kind, 1, k)[k:] for k, it in enumerate("ab")}
        hosted.play(f"r{n}", truth, answers)
        sent += [it.merge(truth).assign(entrant=who) for who, it in answers.items()]
    hosted.truth("r1", truth, status="final")  # Which changes nothing.
    hosted.truth("r0", "id\n00-3\n", status="void")
    hosted.open("r2", truth[["id"]])
    sealed = hosted.submit("c", "r2", answers_to(truth, kind, 1, 9)).json()
    hosted.manage("manage/settings/", do="attach", file=as_file("x\n1\n", "train.csv"))
    archive, table = exported(hosted)

    expected = pd.concat(sent, ignore_index=True).rename(columns={"guess": "prediction"})
    expected["truth"] = expected.truth.where(expected.id != "00-3")
    assert_frame_equal(table("predictions")[expected.columns], expected)
    published = pd.concat(map(hosted.market, ["r0", "r1"]), ignore_index=True)
    assert_frame_equal(table("market").drop(columns="round"), published)
    assert table("truth").status.tolist() == ["final"] * 4 + ["void"] + ["final"] * 4
    assert table("questions")["round"].tolist() == ["r0"] * 4 + ["r1"] * 4 + ["r2"] * 4
    assert table("rounds").published.notna().tolist() == [True, True, False]
    assert table("receipts").receipt.iloc[-1] == sealed["receipt"]
    assert sealed["sha256"].encode() not in archive.read("receipts.csv")
    assert table("log").text[0] == "Made the contest."
    assert archive.read("files/train.csv") == b"x\n1\n"


def test_forecast_reads_it_and_the_contests_own_names_are_kept(tmp_path):
    hosted = Hosted("number", id=["round"], entrants=["=a", "b"])
    for n in range(3):
        hosted.open(f"r{n}", "round\nnorth\n")
        hosted.submit("=a", f"r{n}", "round,x\nnorth,1\n")
        hosted.submit("b", f"r{n}", "round,x\nnorth,5\n")
        hosted.truth(f"r{n}", "round,truth\nnorth,2\n")
        hosted.close(f"r{n}")
    archive, table = exported(hosted)
    assert table("predictions").iloc[0][["round_", "round", "entrant"]].tolist() == [
        "r0",
        "north",
        "'=a",
    ]
    options = {"time": "closes", "expert": "entrant", "target": "truth", "key": "round"}
    result = parimutuel.forecast(
        archive.extract("predictions.csv", tmp_path), ignore="round_", **options
    )
    assert result.summary["mean"]["score"] == pytest.approx(1)


def test_each_label_has_its_truth():
    hosted = Hosted("labels")
    hosted.open("r1", "id\np\n")
    hosted.submit("a", "r1", "id,cat,dog\np,0.25,0.5\n")
    for fox in (0, 1):
        hosted.truth("r1", f"id,cat,dog,fox\np,1,0,{fox}\n")
    hosted.close("r1")
    _, table = exported(hosted)
    row = table("predictions").iloc[0]
    assert row[["cat", "dog", "truth_cat", "truth_fox"]].tolist() == [0.25, 0.5, 1, 1]
    assert table("truth").truth_fox.tolist() == [0, 1]


def test_a_new_contest():
    archive, table = exported(Hosted(entrants=""))
    assert json.loads(archive.read("contest.json"))["columns"] == ["cat", "dog", "fox"]
    assert (len(table("rounds")), archive.read("predictions.csv")) == (0, b"")


def unpacked(hosted, name, folder):
    response = hosted.ask("get", name)
    assert response.status_code == 200, response.getvalue()
    zipfile.ZipFile(io.BytesIO(response.getvalue())).extractall(folder)
    return folder


def played(kind):
    """With late, corrected and void truths, abstentions, and an entrant that is disqualified."""
    hosted = Hosted(kind, entrants=["=a", "A b", "a_b", "d"])
    for n in range(4):
        truth = truth_of(kind, 12, n)
        hosted.open(f"week {n}", truth[["id"]])
        for k, who in enumerate(hosted.contest.entrants.values_list("name", flat=True)):
            answers = answers_to(truth, kind, 1 + k / 2, k)[k + 1 :]
            if hosted.entrant(who).is_disqualified:
                assert hosted.try_to_submit(who, f"week {n}", answers).status_code == 403
            else:
                hosted.submit(who, f"week {n}", answers)
        hosted.close(f"week {n}")
        hosted.truth(f"week {n}", truth.assign(truth=truth.truth[::-1].to_numpy())[:9])
        if n:
            hosted.truth(f"week {n - 1}", truth_of(kind, 12, n - 1))
            hosted.truth(f"week {n}", truth[["id"]][2:3], status="void")
        if n == 2:
            hosted.manage(f"entrants/{hosted.entrant('d').pk}/manage/", do="ruling")
    return hosted


@pytest.mark.parametrize("kind", ["classes", "number", "quantiles"])
def test_forecast_reproduces_what_was_published(kind, tmp_path):
    hosted = played(kind)
    published = pd.concat([hosted.market(f"week {n}") for n in range(4)], ignore_index=True)
    plain = parimutuel.forecast(unpacked(hosted, "export.zip", tmp_path / "plain"))
    assert_frame_equal(plain.predictions.drop(columns="round"), published)
    hub = parimutuel.forecast(unpacked(hosted, "hub.zip", tmp_path / "hub"))
    expected = published.dropna().drop(columns="id").to_numpy().ravel()
    assert hub.predictions.value.to_numpy() == pytest.approx(expected)
    assert [it.summary["reproduced"] for it in (plain, hub)] == [True, True]
    ordinary = parimutuel.forecast(tmp_path / "hub", rule="median").summary
    assert "parimutuel-market" in " ".join(ordinary["notes"])
    assert len(parimutuel.forecast(tmp_path / "hub", round="week_1").summary["differences"]) == 1


def test_a_changed_export_is_seen_to_differ(tmp_path):
    unpacked(played("number"), "export.zip", tmp_path)
    table = pd.read_csv(path := tmp_path / "truth.csv")
    table.loc[table["round"] == "week 1", "truth"] += 5
    table.to_csv(path, index=False)
    told = parimutuel.forecast(tmp_path).summary
    assert [it > 1e-6 for it in told["differences"].values()] == [False, False, True, True]
    assert not told["reproduced"]
    with pytest.raises(parimutuel.InputError, match=r"pass its predictions\.csv"):
        parimutuel.forecast(tmp_path, rule="median")


def test_a_fixed_test_set_of_labels_is_reproduced_but_is_no_hub(tmp_path):
    hosted, random = Hosted("labels", fixed=True), np.random.default_rng(0)
    y = pd.DataFrame(random.integers(0, 2, (60, 3)), columns=CLASSES).rename_axis("id")
    hosted.open("test", y[[]].reset_index())
    hosted.truth("test", y.reset_index())
    for who in "abc":
        hosted.submit(who, "test", (0.3 * y + 0.7 * random.random(y.shape)).reset_index())
    hosted.close("test")
    assert parimutuel.forecast(unpacked(hosted, "export.zip", tmp_path)).summary["reproduced"]
    assert hosted.ask("get", "hub.zip").status_code == 409
