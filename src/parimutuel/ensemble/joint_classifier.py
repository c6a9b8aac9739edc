"""What a `MarketClassifier` does when the truth has several columns."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing as take_rows

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.parallel import row_chunks
from parimutuel.ensemble.base import Named, count_rows, names_of
from parimutuel.ensemble.members import Sample, ask_all, fit_members, hold_out
from parimutuel.ensemble.outputs import for_outputs, output_beliefs
from parimutuel.ensemble.splits import splits_of
from parimutuel.market.joint.model import JointMarket
from parimutuel.market.joint.space import Space


class JointEnsemble:
    """Members, and a `JointMarket` on their held-out predictions."""

    fitted: dict[str, Any]

    def __init__(
        self, members: Named, y: NDArray[Any], names: list[Any] | None, classes: Any = None
    ) -> None:
        columns = {j: np.array(column.tolist()) for j, column in enumerate(y.T)}
        self.members = for_outputs(members)
        self.dtype = y.dtype
        self.classes = classes or Space.of(None, columns).values
        self.market = JointMarket(variables=dict(zip(names or columns, self.classes, strict=True)))

    def fit(self, sample: Sample, cv: Any, groups: Any, n_jobs: int | None) -> None:
        self.fit_members(sample, n_jobs)
        if isinstance(cv, str) and cv == "in-sample":
            rows = np.arange(len(sample.y))
            beliefs = self.beliefs(sample.X)
        else:
            rows, beliefs = self.hold_out(sample, cv, groups, n_jobs)
        self.market.fit(self.by_name(beliefs), sample.y[rows])

    def hold_out(
        self, sample: Sample, cv: Any, groups: Any, n_jobs: int | None
    ) -> tuple[Integers, Floats]:
        """The rows that the folds hold out, and their beliefs."""
        folds = splits_of(cv, sample.X, sample.y, groups, classifier=False)
        ask = partial(output_beliefs, classes=self.classes)
        return hold_out(self.members, ask, sample, folds, n_jobs)

    def fit_members(self, sample: Sample, n_jobs: int | None) -> None:
        fitted = fit_members(self.members, sample, n_jobs)
        self.fitted = dict(zip(names_of(self.members), fitted, strict=True))

    def beliefs(self, X: Any) -> Floats:
        """Shape (rows, members, outputs, classes)."""
        return ask_all(self.fitted.values(), partial(output_beliefs, classes=self.classes), X)

    def by_name(self, beliefs: Floats) -> dict[str, Floats]:
        return dict(zip(names_of(self.members), beliefs.swapaxes(0, 1), strict=True))

    def predict_proba(self, X: Any) -> Any:
        chunks = row_chunks(count_rows(X), len(self.members) * len(self.classes) // 16)
        parts = []
        for rows in chunks:
            chunk = X if len(chunks) == 1 else take_rows(X, rows)
            parts.append(self.market.predict_proba(self.by_name(self.beliefs(chunk))))
        if isinstance(parts[0], list):  # A table for each output.
            return [np.vstack(tables) for tables in zip(*parts, strict=True)]
        return np.vstack(parts)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each output's likeliest class, since scikit-learn wants it to match the marginals."""
        probabilities = self.predict_proba(X)
        if not isinstance(probabilities, list):
            return (probabilities > 0.5).astype(self.dtype)
        columns = [
            classes[table.argmax(axis=1)].astype(self.dtype)
            for classes, table in zip(self.classes, probabilities, strict=True)
        ]
        return np.column_stack(columns)
