"""On a fixed test set: whose score a receipt shows, and the choice of the upload that counts."""

import re

import numpy as np
import pytest
from hosted import Hosted, answers_to, browser, content, person, truth_of

from parimutuel.server.models import Round

TRUTH = truth_of("number", 200).assign(usage=["public", "private"] * 100)
GOOD = answers_to(TRUTH, "number", 1, 0)
POOR = answers_to(TRUTH, "number", 3, 1)
AWFUL = answers_to(TRUTH, "number", 9, 2)


def loss(answers, usage):
    return np.mean((answers.guess - TRUTH.truth)[TRUTH.usage == usage] ** 2)


def public_score(answers):
    return float(f"{loss(answers, 'public'):.3g}")


class FixedSet(Hosted):
    def __init__(self, name="pets"):
        super().__init__("number", name, entrants="ab", fixed=True)
        self.open("test", TRUTH[["id"]])
        self.truth("test", TRUTH)
        owner = person(f"{name}-owner")
        self.contest.members.add(owner)
        self.contest.entrants.filter(name="a").update(owner=owner)
        self.browser = browser(owner)
        self.own_page = self.entrant("a").get_absolute_url() + "submit/"

    def send(self, *tables, who="a"):
        receipts = [self.submit(who, "test", table).json()["receipt"] for table in tables]
        self.work()
        return receipts

    def choose(self, receipt, who="a"):
        return self.ask("post", "rounds/test/choose", who, json={"receipt": receipt})

    def listed(self, key, who="a"):
        return [receipt[key] for receipt in self.must("get", "rounds/test/submissions", who)]

    def words(self):
        return words_of(content(self.browser.get(self.own_page)))

    def final_score(self):
        self.close("test")
        return self.standings()["entrants"]["a"]["score"]


def words_of(html):
    return " ".join(re.sub(r"<[^>]+>", "", html).split())


def test_a_receipt_shows_no_score_but_its_own():
    hosted = FixedSet()
    hosted.send(POOR, GOOD, AWFUL)
    assert hosted.listed("public_score") == [public_score(POOR), public_score(GOOD), None]
    assert hosted.listed("public_score", "organiser") == [None] * 3
    page = content(hosted.browser.get(hosted.own_page))
    cells = re.findall(r'<td class="number">(.*?)</td>\s*<td class="hashes">', page)
    awful, good, poor = map(words_of, cells)
    assert awful == "no clear gain"
    assert (float(good), float(poor)) == (public_score(GOOD), public_score(POOR))


def test_a_slight_gain_looks_the_same_as_a_great_loss():
    slightly_better = GOOD.copy()
    slightly_better.loc[0, "guess"] = TRUTH.truth[0]
    pages = []
    for name, second in {"slight": slightly_better, "great": AWFUL}.items():
        hosted = FixedSet(name)
        hosted.send(GOOD, second)
        assert hosted.listed("public_score") == [public_score(GOOD), None]
        pages.append(re.search("Your final upload.*Submit for", hosted.words())[0])
    assert pages[0] == pages[1]


def test_with_no_choice_the_last_counts_and_the_page_says_that_it_did_not_earn_the_score():
    hosted = FixedSet()
    hosted.send(GOOD)
    assert "It earned your public score" in hosted.words()
    hosted.submit("a", "test", POOR, "second.csv")
    for remark in ("is still being scored", "may be about as good, or much worse"):
        words = hosted.words()
        assert "will use upload 2 (second.csv), since it is your last" in words
        assert re.search(r"not the upload that earned .*, which was upload 1 \(table.csv\)", words)
        assert f"Upload 2 {remark}" in words
        hosted.work()
    assert hosted.final_score() == pytest.approx(loss(POOR, "private"))


def test_the_chosen_upload_counts_and_a_later_one_is_told_that_it_does_not():
    hosted = FixedSet()
    good, poor = hosted.send(GOOD, POOR)
    hosted.choose(poor)
    assert [receipt["counts"] for receipt in hosted.choose(good).json()] == [True, False]
    later = hosted.submit("a", "test", AWFUL).json()
    assert not later["counts"]
    assert "does not count, since you chose an earlier one" in later["notes"][-1]
    assert hosted.listed("chosen") == [True, False, False]
    assert hosted.final_score() == pytest.approx(loss(GOOD, "private"))
    assert hosted.listed("receipt", "b") == [good]  # The others stay sealed.


def test_a_choice_is_made_and_withdrawn_in_the_browser():
    hosted = FixedSet()
    good, _ = hosted.send(GOOD, POOR)
    hosted.browser.post(hosted.own_page, {"do": "choose", "receipt": good})
    assert "will use upload 1 (table.csv), which you chose" in hosted.words()
    assert "not the upload that earned" not in hosted.words()
    hosted.browser.post(hosted.own_page, {"do": "count_last"})
    assert hosted.listed("counts") == [False, True]


def test_a_choice_is_of_ones_own_upload_and_before_the_deadline():
    hosted = FixedSet()
    good, poor = hosted.send(GOOD, POOR)
    (rivals,) = hosted.send(AWFUL, who="b")
    hosted.choose(good)
    assert hosted.choose(rivals).status_code == 404
    assert hosted.choose(poor, "b").status_code == 404
    assert hosted.choose(poor, "organiser").status_code == 403
    assert hosted.choose(poor, None).status_code == 401
    for fields in ({"receipt": "no receipt"}, {}):
        assert hosted.browser.post(hosted.own_page, {"do": "choose"} | fields).status_code == 404
    hosted.must("post", "rounds/test/close")
    assert not Round.objects.get().is_frozen
    assert hosted.choose(poor).status_code == 409
    assert hosted.listed("chosen") == [True, False]
    assert "Choose" not in hosted.words()


def test_a_tie_goes_to_the_earlier_of_the_uploads_that_count():
    hosted = FixedSet()
    (first,) = hosted.send(GOOD)
    hosted.send(GOOD, who="b")
    hosted.send(GOOD)
    hosted.choose(first)
    hosted.close("test")
    assert list(hosted.standings()["entrants"]) == ["a", "b"]
