"""Each number on a page of scores, against a `Recount`. They serve any kind of target."""

import re

import numpy as np
import pytest
from parsed import assert_shows, assert_verdict, chart, figures, links_of, of_class, table, text_of
from recount import BASELINES

PARTS = {"Spread": "spread", "Too high": "too_high", "Too low": "too_low"}
_IS_A_PART = re.compile("spread|too_|covered_").match
LEAST_SHARE = 0.5  # Of the questions, to be ranked.


def assert_all_add_up(recount, by, names=None):
    """`by` is an id column, and `names` has what its cells are called."""
    assert_headline(recount)
    assert_standings(recount)
    assert_scores(recount, by, names)
    assert_scores_file(recount, [by, "round"])
    for model in recount.entrants:
        assert_entrant(recount, model, by, names)


def assert_headline(recount):
    page = recount.visitor.page()
    market = recount.of("The market")
    score, n_questions = re.search(r"is (\S+), over (\S+) ", text_of(page)).groups()
    assert_shows(score, market.mean())
    assert_shows(n_questions, market.n)
    _assert_says_what_is_provisional(page, market)

    ranked = _ranked(recount)
    rivals = {"the mean": "The mean", "the median": "The median"}
    for words, is_benchmark in {"the best entrant": False, "the best benchmark": True}.items():
        for name in [own for own in ranked if recount.standings.benchmark[own] == is_benchmark][:1]:
            rivals[f"{words}, {name}"] = name
    (shown,) = of_class(page, "rivals")
    for (verdict, detail), (words, rival) in zip(shown, rivals.items(), strict=True):
        pair = recount.pair("The market", rival)
        assert_verdict(text_of(verdict), *pair.scores)
        assert words in text_of(detail)
        share = _share_answered(recount, rival)
        of_some = [share] if share < 1 and rival in recount.entrants else []
        assert_shows(text_of(of_class(detail, "quiet")[0]), *pair.scores, *of_some)
        if len(recount.rounds) > 1:
            _assert_running(chart(page, "The market's lead")[rival], pair, recount)


def _assert_running(line, pair, recount):
    started = recount.rounds.index(min(pair.rows["round"], key=recount.rounds.index))
    assert list(line) == recount.rounds[started:]
    for round, (said,) in line.items():
        so_far = recount.rounds[: recount.rounds.index(round) + 1]
        assert_verdict(said, *pair.only(pair.rows["round"].isin(so_far)).scores)


def _assert_says_what_is_provisional(page, market):
    count = market.only(market.rows.status == "provisional").n
    said = re.findall(r"(\S+) of the truths (?:is|are) provisional", text_of(page))
    assert set(said) == ({f"{count:,}"} if count else set())


def _share_answered(recount, model):
    return len(recount.of(model).rows) / len(recount.of("The market").rows)


def _ranked(recount):
    enough = [own for own in recount.entrants if _share_answered(recount, own) >= LEAST_SHARE]
    return sorted(enough, key=lambda model: recount.with_median(model).ratio)


def _assert_skill(text, pair):
    """Its standard error is that of a ratio of sums."""
    own = pair.rows.loss
    rivals = pair.rows.rivals_loss
    residuals = own - rivals * own.sum() / rivals.sum()
    raised = (own.sum() + residuals.std() * np.sqrt(len(own))) / rivals.sum()
    error = (np.sqrt(raised) if pair.has_root else raised) - pair.ratio
    assert_shows(text, 1 - pair.ratio, error)


def assert_standings(recount):
    page = recount.visitor.page("standings/")
    rows = {row["Entrant"].removesuffix(" benchmark"): row for row in table(page, "Standings")}
    ranked = _ranked(recount)
    assert list(rows)[: len(ranked)] == ranked
    assert sorted(rows) == sorted(recount.entrants)
    for model, row in rows.items():
        rank, _, skill, score, median, beside, answered, credit = row.values()
        in_file = recount.standings.loc[model]
        assert rank == (str(ranked.index(model) + 1) if model in ranked else "–")
        _assert_skill(skill, recount.with_median(model))
        assert_shows(score, recount.of(model).mean())
        assert_shows(median, recount.with_median(model).mean("rivals_loss"))
        assert_verdict(beside, *recount.pair(model).scores)
        assert_shows(answered, _share_answered(recount, model))
        assert_shows(credit, *([] if in_file.benchmark else [in_file.credit]))
        assert (in_file.score, in_file.market_score) == pytest.approx(recount.pair(model).scores)
    market = recount.of("The market")
    assert recount.standings.score["(market)"] == pytest.approx(market.mean())
    summary = re.search(r"On \d.*?\. The market's .*?\d\.(?!\d)", text_of(page))[0]
    assert_shows(summary, market.n, len(recount.rounds), market.mean())
    _assert_says_what_is_provisional(page, market)


def assert_scores(recount, by, names=None, reference="The market", **query):
    """The recount must keep to the questions that the query chooses."""
    page = recount.visitor.page("scores/", by=by, **query)
    market = recount.of("The market")
    assert f", on {market.n:,} questions." in text_of(page)
    _assert_says_what_is_provisional(page, market)

    pairs = {own: recount.pair(own, reference) for own in [*recount.entrants, *BASELINES.values()]}
    pairs = {model: pair for model, pair in pairs.items() if pair.n}
    least = LEAST_SHARE * pairs[reference].n
    rows = table(page, "Scores")
    assert sorted(row["Model"] for row in rows) == sorted(pairs)
    order = [(pairs[row["Model"]].n < least, round(pairs[row["Model"]].ratio, 9)) for row in rows]
    assert order == sorted(order)
    for row in rows:
        model, verdict, score, rivals_score, n_questions, *_ = row.values()
        pair = pairs[model]
        if model != reference:
            assert_verdict(verdict, *pair.scores)
        assert_shows(f"{score} {rivals_score} {n_questions}", *pair.scores, pair.n)
        _assert_parts(row, pair)
    _assert_heat_map(page, recount, pairs, reference, by, names or {})


def _assert_parts(row, pair):
    if "spread" not in pair.rows:
        return
    for heading, column in PARTS.items():
        assert_shows(row[heading], pair.mean(column))
    for column in pair.rows.filter(like="covered_"):
        assert_shows(row[f"In its {column.removeprefix('covered_')}% interval"], pair.mean(column))


def _assert_heat_map(page, recount, pairs, reference, by, names):
    groups = {
        model: {names.get(cell, cell): own for cell, own in pair.by(by).items()}
        for model, pair in pairs.items()
    }
    rows = {row.pop("Model"): row for row in table(page, "Heat map")}
    assert rows.keys() == pairs.keys() - {reference}
    for model, cells in rows.items():
        filled = {name: text for name, text in cells.items() if text}
        assert filled.keys() == groups[model].keys()
        for name, text in filled.items():
            assert_shows(text, groups[model][name].ratio)

    bests = {}
    for name, whole in groups[reference].items():
        ratios = {
            model: groups[model][name].ratio
            for model in recount.entrants
            if name in groups.get(model, {}) and groups[model][name].n >= LEAST_SHARE * whole.n
        }
        bests[name] = min(ratios, key=ratios.get)
    (heat,) = of_class(page, "heat")
    headings, *lines = heat.iter("tr")
    boxed = {
        text_of(heading): text_of(line[0])
        for line in lines
        for heading, cell in zip(headings, line, strict=True)
        if of_class(cell, "best")
    }
    assert boxed == {name: model for name, model in bests.items() if model != reference}

    listed = [card for cards in of_class(page, "bests") for card in cards]
    assert len(listed) == (len(bests) if len(bests) <= 8 else 0)
    for title, said in listed:
        name = text_of(title).removeprefix("Horizon ")
        assert list(links_of(said)) == [bests[name]]
        assert_verdict(text_of(said[2]), *groups[bests[name]][name].scores)


def assert_scores_file(recount, by, reference="The market", **query):
    file = recount.visitor.file("scores.csv", ["entrant", *by], by=by, **query)
    expected = {
        (model, *cells): pair
        for model in recount.entrants
        for cells, pair in recount.pair(model, reference).by(by).items()
    }
    rows = file.set_index(["entrant", *by])
    assert sorted(rows.index) == sorted(expected)
    for key, row in rows.to_dict("index").items():
        pair = expected[key]
        rivals_column = "market_score" if reference == "The market" else "reference_score"
        assert [row["n"], row["score"], row[rivals_column]] == pytest.approx(
            [pair.n, *pair.scores]
        ), key
        for column in filter(_IS_A_PART, pair.rows):
            assert row[column] == pytest.approx(pair.mean(column), abs=1e-9), (key, column)


def assert_entrant(recount, model, series, names=None):
    page = recount.visitor.page(links_of(recount.visitor.page("standings/"))[model])
    pair = recount.pair(model)
    shown = figures(page)
    _assert_skill(shown["Skill"], recount.with_median(model))
    assert_verdict(shown["Beside the market"], *pair.scores)
    assert_shows(shown["Answered"], _share_answered(recount, model))
    assert_shows(list(shown.values())[-1], recount.of(model).mean())

    names = names or {}
    questions = _costliest(pair.by(["round", "question"]))
    for row, own in zip(table(page, "Its costliest questions"), questions.values(), strict=True):
        question, *_, score, markets_score = row.values()
        first = own.rows.iloc[0]
        words = [
            f"{name} {names.get(first[name], first[name])}" for name in [*recount.ids, "round"]
        ]
        assert question == " ".join(words)
        assert_shows(f"{score} {markets_score}", *own.scores)

    of_series = {names.get(cell, cell): own for cell, own in pair.by(series).items()}
    _assert_groups(table(page, "Where it lost most"), _costliest(of_series), pair)
    newest_first = dict(reversed(pair.by("round").items()))
    _assert_groups(table(page, "Round by round"), newest_first, pair)
    if len(recount.rounds) > 1:
        _assert_running(chart(page, "Beside the market")[model], pair, recount)
    if "spread" in pair.rows:
        for row, own in zip(
            table(page, "Bias"), [pair, recount.pair("The market", model)], strict=True
        ):
            assert_shows(row["Above the truth"], own.mean("above"))
            assert_shows(row["Below the truth"], own.mean("below"))
            _assert_parts(row, own)


def _costliest(groups):
    return dict(sorted(groups.items(), key=lambda group: -group[1].rows.loss.sum())[:10])


def _assert_groups(rows, groups, whole):
    for row, (name, own) in zip(rows, groups.items(), strict=True):
        title, verdict, *numbers = row.values()
        assert title == name
        assert_verdict(verdict, *own.scores)
        share = own.rows.loss.sum() / whole.rows.loss.sum()
        assert_shows(" ".join(numbers), *own.scores, share, own.n)
