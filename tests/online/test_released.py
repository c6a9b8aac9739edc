"""A learner that a release pickled goes on, one row a call, as that release did in one call."""

import pickle

from numpy.testing import assert_allclose
from release.objects import CASES, numbers
from release.recorded import entries

LEARNERS = ("ridge", "gradient", "ranker", "p-norm", "multi", "hierarchy", "to-batch")


@entries("numbers", only=lambda name: name.startswith(LEARNERS))
def test_it_gives_the_recorded_numbers(saved, name, released):
    model = pickle.loads((saved / f"{name}.pickle").read_bytes())
    partial_fit = model.partial_fit

    def row_by_row(X, y, **columns):
        for row in (slice(t, t + 1) for t in range(len(y))):
            partial_fit(X[row], y[row], **{key: it[row] for key, it in columns.items()})
        return model

    model.partial_fit = row_by_row
    assert_allclose(numbers(CASES[name], model), released, rtol=1e-7, atol=1e-9)
