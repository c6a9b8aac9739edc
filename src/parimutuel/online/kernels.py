"""Kernels, by name or as functions, each on its own columns."""

from collections.abc import Callable, Iterator, Mapping
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.metrics.pairwise import kernel_metrics

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import as_floats, check_choice, listed
from parimutuel.online.inputs import check_moderate
from parimutuel.online.views import View

# Those of scikit-learn's that are positive semi-definite, as the guarantees require.
_NAMES = ("linear", "poly", "polynomial", "rbf", "laplacian", "cosine", "chi2")


class Kernel(NamedTuple):
    function: Callable[..., Any]
    params: dict[str, Any]
    columns: Any = None
    dense: bool = False  # A dense view is stored sparse if another view is.

    def __call__(self, A: Any, B: Any) -> Floats:
        """The matrix of its values between the rows of A and those of B."""
        shape = (A.shape[0], B.shape[0])
        if 0 in shape:
            return np.empty(shape)
        if self.columns is not None:
            A, B = A[:, self.columns], B[:, self.columns]
        if self.dense:
            A, B = (it.toarray() if sparse.issparse(it) else it for it in (A, B))
        name = f"the kernel {getattr(self.function, '__name__', self.function)}"
        with config_context(assume_finite=True), np.errstate(over="ignore", invalid="ignore"):
            values = self.function(A, B, **self.params)
        values = as_floats(values.toarray() if hasattr(values, "toarray") else values, name)
        if values.shape != shape:
            raise ValueError(
                f"{name} must map two matrices to one value for each pair of their rows: "
                f"shape {shape}, not {values.shape}"
            )
        check_moderate(values, name)
        return values


def make_kernel(kernel: Any, params: Any = None, columns: Any = None) -> Kernel:
    if not isinstance(params, Mapping | None):
        raise ValueError(f"a kernel's parameters must be a dict, not {params!r}")
    params = dict(params or {})
    if callable(kernel):
        return Kernel(kernel, params, columns)
    check_choice(kernel, _NAMES, "a kernel that is not a function")
    function = kernel_metrics()[kernel]
    unknown = sorted(set(params) - set(signature(function).parameters))
    if unknown:
        raise ValueError(f"the kernel {kernel!r} has no parameter {listed(unknown)}")
    return Kernel(function, params, columns)


def make_kernels(specs: Any, n_features: int, feature_names: Any) -> list[Kernel]:
    """Each spec is `kernel`, `(kernel, columns)` or `(kernel, columns, parameters)`."""
    return [
        make_kernel(kernel, params, _places(columns, n_features, feature_names))
        for kernel, columns, params in _read_specs(specs)
    ]


def make_view_kernels(specs: Any, layout: list[View]) -> list[Kernel]:
    """A spec names views in place of columns, and makes a kernel for each of them."""
    edges, kernels = np.cumsum([0, *(view.n_features_in_ for view in layout)]).tolist(), []
    for kernel, views, params in _read_specs(specs):
        chosen = _select(len(layout), slice(None) if views is None else views)
        if not len(chosen):
            raise ValueError(
                f"X is a list of views, so a kernel takes their positions, from 0 to "
                f"{len(layout) - 1}, in place of columns; not {views!r}"
            )
        for j in chosen:
            made = make_kernel(kernel, params, slice(edges[j], edges[j + 1]))
            kernels.append(made._replace(dense=not layout[j].is_sparse))
    return kernels


def _read_specs(specs: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(specs, str) or callable(specs):
        specs = [specs]
    if not isinstance(specs, list | tuple) or not specs:
        raise ValueError(f"kernels must be 'precomputed' or a list of kernels, not {specs!r}")
    for spec in specs:
        parts = tuple(spec) if isinstance(spec, list | tuple) else (spec,)
        if not 1 <= len(parts) <= 3:
            raise ValueError(f"write a kernel as (kernel, columns, parameters), not {spec!r}")
        yield (*parts, None, None)[:3]


def _select(count: int, wanted: Any) -> Integers:
    """The wanted positions among so many; none if any is not among them."""
    try:
        places = np.arange(count)[wanted if isinstance(wanted, slice) else np.atleast_1d(wanted)]
    except (IndexError, TypeError):
        return np.arange(0)
    return places if places.ndim == 1 else np.arange(0)


def _places(columns: Any, n_features: int, feature_names: Any) -> Any:
    if columns is None:
        return None
    wanted: Any = columns if isinstance(columns, slice) else np.atleast_1d(columns)
    if not isinstance(wanted, slice) and wanted.dtype.kind in "OU":
        names = [] if feature_names is None else list(feature_names)
        unknown = [name for name in wanted if name not in names]
        if unknown:
            raise ValueError(f"a kernel wants the column {listed(unknown)}, which X does not have")
        wanted = [names.index(name) for name in wanted]
    if not len(places := _select(n_features, wanted)):
        raise ValueError(f"a kernel's columns {columns!r} are not among the {n_features} of X")
    # A slice is taken without a copy.
    return slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
