"""What scikit-learn expects of an estimator with named members."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import validate_data

from parimutuel.core.checks import listed
from parimutuel.ensemble.routing import Named, with_members

__all__ = ["Named", "NamedEnsemble", "count_rows", "is_pairwise", "names_of"]


class NamedEnsemble(BaseEstimator):
    """Exposes each member as `name`, and its parameters as `name__parameter`."""

    estimators: Any

    # The ensemble has its own use for both, so an outer search hands them on unasked.
    __metadata_request__fit = {"sample_weight": True, "groups": True}  # noqa: RUF012

    def get_metadata_routing(self) -> MetadataRouter:
        """What the ensemble and its members request, for scikit-learn's metadata routing."""
        members = self._named() or [("forest", self.estimators)]
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        estimators = [(name, member) for name, member in members if _has(member, "fit")]
        return with_members(router, estimators)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep=deep)
        if not deep:
            return params
        for name, member in self._named():
            params[name] = member
            if _has(member, "get_params"):
                params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in self._named()):
            self.estimators = [(name, params.pop(name, member)) for name, member in self._named()]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        models = [member for _, member in self._named()] or [self.estimators]
        known = [get_tags(model).input_tags for model in models if _has(model, "__sklearn_tags__")]
        for accepts in ("allow_nan", "sparse", "string"):
            setattr(tags.input_tags, accepts, all(getattr(own, accepts) for own in known))
        tags.input_tags.positive_only = any(own.positive_only for own in known)
        tags.input_tags.pairwise = any(own.pairwise for own in known)
        return tags

    def _named(self) -> Named:
        """The members; none if `estimators` is not a list of pairs."""
        if not isinstance(self.estimators, list | tuple):
            return []
        pairs = [
            entry
            for entry in self.estimators
            if isinstance(entry, list | tuple) and len(entry) == 2
        ]
        return [(name, member) for name, member in pairs if isinstance(name, str)]

    def _check_members(self) -> Named:
        named = self._named()
        if not named or len(named) != len(self.estimators):
            raise ValueError(f"estimators must be a list of (name, model), not {self.estimators!r}")
        names = names_of(named)
        taken = self.get_params(deep=False)
        bad = [name for name in names if names.count(name) > 1 or "__" in name or name in taken]
        if bad:
            raise ValueError(
                f"the members' names must differ from each other and from the parameters, "
                f"and hold no '__': {listed(sorted(set(bad)))}"
            )
        named = [(name, member) for name, member in named if not _is_dropped(member)]
        if not named:
            raise ValueError("every member is dropped")
        for name, member in named:
            if isinstance(member, type):
                raise ValueError(f"the member {name!r} is a class; pass {member.__name__}()")
            if not hasattr(member, "fit"):
                raise ValueError(f"the member {name!r} is not an estimator: it has no fit method")
        return named

    def _listed_names(self) -> list[str] | None:
        """The members' names as they are now set; None unless they are a list."""
        return names_of(self._check_members()) if self._named() else None

    def _check_X(self, X: Any, *, reset: bool) -> Any:
        """X as the user gave it, wherever its rows can be picked."""
        if sparse.issparse(X):
            X = X.tocsr()
        elif not hasattr(X, "shape") and hasattr(X, "__array__"):
            X = np.asarray(X)
        had_columns = not reset and hasattr(self, "n_features_in_")
        if had_columns and hasattr(X, "shape") and len(X.shape) == 1:
            raise ValueError("X must have two dimensions, as in fit. Reshape your data.")
        return validate_data(self, X, reset=reset, skip_check_array=True)


def _is_dropped(member: object) -> bool:
    return isinstance(member, str) and member == "drop"


def _has(member: object, method: str) -> bool:
    return hasattr(member, method) and not isinstance(member, type)


def is_pairwise(model: Any) -> bool:
    """Whether its X is a kernel or distances, with a column for each row that it learned from."""
    return _has(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise


def names_of(members: Named) -> list[str]:
    return [name for name, _ in members]


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)
