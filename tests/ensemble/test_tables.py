"""pandas, Polars, sparse and text input, for users' members and the default ones."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from classifiers import blobs, messy_table, two_members
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from parimutuel import MarketClassifier
from parimutuel.ensemble.encoding import TableEncoder
from parimutuel.ensemble.stream_encoding import StreamEncoder

X, y = blobs()
COLUMNS = ["p", "q", "r"]
FRAMES = {
    "pandas": (pd.DataFrame(X, np.arange(90)[::-1], COLUMNS), pd.Series(y, dtype="category")),
    "polars": (pl.DataFrame(X, COLUMNS), pl.Series(y)),
}


@pytest.mark.parametrize(("frame", "labels"), FRAMES.values(), ids=FRAMES)
def test_frames_reach_the_members_with_their_names(frame, labels):
    def predicted(X, y, columns):
        picker = make_column_transformer(("passthrough", columns))
        members = [("picky", make_pipeline(picker, LogisticRegression())), two_members()[1]]
        return MarketClassifier(members, cv=2).fit(X, y).predict_proba(X)

    assert_allclose(predicted(frame, labels, ["r", "p"]), predicted(X, y, [2, 0]), rtol=1e-6)


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b")])
def test_nullable_labels_keep_their_kind(dtype, kind):
    model = MarketClassifier(two_members(), cv=2).fit(X, pd.Series(y == "a").astype(dtype))
    assert model.predict(X).dtype.kind == kind


@pytest.mark.parametrize("gap", [None, np.nan])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_a_missing_label_or_group_names_its_row(gap, container):
    gappy = container(["a", gap, *y[2:]])
    with pytest.raises(ValueError, match="label of row 1 is missing"):
        MarketClassifier(two_members()).fit(X, gappy)
    with pytest.raises(ValueError, match="group of row 1 is missing"):
        MarketClassifier(two_members()).fit(X, y, groups=gappy)


def test_columns_in_another_order_are_refused():
    frame, _ = FRAMES["pandas"]
    with pytest.raises(ValueError, match="feature names should match"):
        MarketClassifier(two_members(), cv=2).fit(frame, y).predict(frame[COLUMNS[::-1]])


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.coo_array, np.ndarray.tolist])
def test_sparse_matrices_and_lists(container):
    model = MarketClassifier(two_members()[:1], cv=2, specialists=False)
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(container(X), y).predict_proba(container(X)), expected, rtol=1e-5)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_documents(container):
    model = MarketClassifier([("words", make_pipeline(CountVectorizer(), MultinomialNB()))], cv=2)
    model.fit(container(["good film", "bad film"] * 6), ["yes", "no"] * 6)
    assert model.predict(container(["so bad", "so good"])).tolist() == ["no", "yes"]


def test_cells_that_the_members_accept_do_not_trouble_the_specialists():
    boosting = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3)
    model = MarketClassifier([("boosting", boosting)], cv=2).fit(X, y)
    assert model.predict([[np.inf, 0, 0]]).tolist() == ["a"]


def test_a_column_that_the_members_ignore_may_change_its_type():
    member = make_pipeline(make_column_transformer(("passthrough", COLUMNS)), LogisticRegression())
    frame = pd.DataFrame(X, columns=COLUMNS)
    model = MarketClassifier([("picky", member)], cv=2).fit(frame.assign(note=np.nan), y)
    assert model.score(frame.assign(note="late"), y) > 0.8


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_the_default_members_cope_with_text_dates_and_gaps(convert):
    table, labels = messy_table(60)
    new, new_labels = messy_table(60, seed=1)
    new["kind"] = "unheard of"
    table["remark"] = new["remark"] = ["only in one fold"] + [None] * 59
    model = MarketClassifier(cv=2, random_state=0).fit(convert(table), labels)
    assert model.score(convert(new), new_labels) > 0.85


@pytest.mark.parametrize(("shape", "message"), [((0, 3), "no rows"), ((90, 0), "0 feature")])
def test_the_default_members_refuse_an_empty_table(shape, message):
    with pytest.raises(ValueError, match=message):
        MarketClassifier().fit(np.empty(shape), y[: shape[0]])


def test_the_default_members_take_sparse_input_and_weights():
    model = MarketClassifier(cv=2, random_state=0).fit(
        sparse.csr_array(X), y, 1 + np.arange(90) % 2
    )
    X_new, y_new = blobs(seed=1)
    assert model.score(sparse.csr_array(X_new), y_new) > 0.75


@pytest.mark.parametrize("encoder", [TableEncoder(), StreamEncoder()], ids=repr)
def test_both_kinds_of_frame_are_encoded_alike(encoder):
    table, _ = messy_table()
    encoded = encoder.fit(table).transform(table)
    assert np.isfinite(encoded).all()
    assert_allclose(encoder.transform(pl.from_pandas(table)), encoded, atol=1e-9)


def test_a_stream_is_encoded_as_its_whole_table_would_be():
    table, _ = messy_table(20)
    table.loc[:3, ["size", "colour"]] = None
    encoder = StreamEncoder()
    for t in range(len(table)):
        encoder.partial_fit(table.iloc[[t]])
    assert_allclose(encoder.transform(table), StreamEncoder().fit_transform(table), atol=1e-6)
    size = table["size"]
    expected = ((size - size.mean()) / size.std(ddof=0)).fillna(0)
    assert_allclose(encoder.transform(table)[:, 2], expected)
