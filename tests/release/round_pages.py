"""A released round's page shows what the release had stored for it."""

import csv
import io
import json
import uuid
from collections import Counter

from parsed import assert_shows, of_class, parse, table, text_of


def assert_page_shows_the_same(browser, address, kind, round, truths, used):
    """`round`, its `truths` and the uploads that the market `used` are the release's own rows."""
    page = parse(browser.get(address).text)
    rows = table(page, "Questions")
    ids = json.loads(round["first_ids"])
    assert [list(row.values())[: len(ids[0])] for row in rows] == ids, address
    if truths:
        for row, truth in zip(rows, json.loads(truths[-1]["first_values"]), strict=True):
            _assert_same_truth(row["Truth"], truth or "–")
    if not round["published"]:
        assert "The market says" not in rows[0], address
        return

    n_ids = len(ids[0])
    header, *market = _read(browser, f"{address}market.csv")
    predictions = json.loads(round["first_predictions"])
    for cell, prediction in zip(of_class(page, "says"), predictions, strict=True):
        _assert_same_prediction(cell, kind, header[n_ids:], prediction)

    counts = Counter()
    for upload in used:
        answers = _read(browser, f"{address}submissions/{uuid.UUID(upload['receipt'])}.csv")
        counts.update(tuple(answer[:n_ids]) for answer in answers[1:])
    expected = [counts[tuple(row[:n_ids])] for row in market]
    assert [int(row["Entrants"]) for row in rows] == expected, (address, rows)


def _read(browser, address):
    return list(csv.reader(io.StringIO(browser.get(address).raise_for_status().text)))


def _assert_same_truth(shown, released):
    """The release wrote a number with more digits."""
    first, *status = released.split()
    if first[0].isdigit():
        assert_shows(shown, float(first))
        assert shown.split()[1:] == status
    else:
        assert shown == released


def _assert_same_prediction(cell, kind, columns, prediction):
    if prediction is None:
        assert text_of(cell) == "No prediction"
    elif kind == "number":
        assert_shows(text_of(cell), *prediction)
    elif kind == "quantiles":
        low, middle, high = prediction
        assert_shows(text_of(cell), middle, 0.8, low, high)
    else:
        chances = [chance or 0 for chance in prediction]
        assert text_of(cell.find("strong")) == columns[chances.index(max(chances))]
        assert_shows(text_of(of_class(cell, "share")[0]), max(chances))
