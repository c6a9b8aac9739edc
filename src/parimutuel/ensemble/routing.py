"""Which of the arguments of `fit` each member gets.

With scikit-learn's metadata routing on, a member gets what it requests. Where it has said nothing,
or routing is off, it gets the weights and the groups if it can use them, and `name__argument`.
"""

from typing import Any

from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from parimutuel.core.checks import listed

Named = list[tuple[str, Any]]
OWN = ("sample_weight", "groups")


def with_members(router: MetadataRouter, members: Named) -> MetadataRouter:
    for name, model in members:
        if not isinstance(model, FrozenEstimator):
            mapping = MethodMapping().add(caller="fit", callee="fit")
            router.add(method_mapping=mapping, **{f"member {name}": model})
    return router


def check_params(members: Named, params: dict[str, Any]) -> None:
    """An argument that would reach no member is a slip."""
    if get_config()["enable_metadata_routing"]:
        wanted = with_members(MetadataRouter(owner="fit"), members).consumes("fit", list(params))
        cure = "call set_fit_request on one"
    else:
        wanted = {key for key in params if key.partition("__")[0] in dict(members) and "__" in key}
        cure = "write member__argument, or set enable_metadata_routing=True"
    unwanted = sorted(set(params) - wanted)
    if unwanted:
        raise TypeError(f"no member of the ensemble takes {listed(unwanted)}; {cure}")


def arguments_for(name: str, model: Any, params: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """Its arguments, and whether metadata routing must be off for it to take them."""
    if isinstance(model, FrozenEstimator):
        return {}, False
    if get_config()["enable_metadata_routing"]:
        return _routed_arguments(name, model, params)
    prefix = f"{name}__"
    own = {key.partition("__")[2]: value for key, value in params.items() if key.startswith(prefix)}
    usual = _by_keyword(model, {key: params[key] for key in OWN if key in params})
    return usual | own, False


def _routed_arguments(name: str, model: Any, params: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    routed: dict[str, Any] = {}
    unset = {}  # The weights or groups, where the model has said nothing of them.
    for key, value in params.items():
        try:
            routed |= _requested(model, {key: value})
        except UnsetMetadataPassedError:
            if key not in OWN:
                raise
            unset[key] = value
    usual = _by_keyword(model, unset)
    if routed and any("__" in keyword for keyword in usual):
        text = f"the member {name!r} requests {listed(list(routed))}"
        raise ValueError(f"{text}, so its steps must say whether they want {listed(list(unset))}")
    return routed | usual, bool(usual) and not routed


def _by_keyword(model: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Those that the model can use, under the names by which its `fit` takes them."""
    arguments = {}
    for key, value in params.items():
        keyword = keyword_for(model, key)
        if keyword:
            arguments[keyword] = value
    return arguments


def _requested(model: Any, params: dict[str, Any]) -> dict[str, Any]:
    router = with_members(MetadataRouter(owner="fit"), [("", model)])
    routed = dict(router.route_params(caller="fit", params=params)["member "].fit)
    inner = get_routing_for_object(model)
    if isinstance(inner, MetadataRouter):
        inner.route_params(caller="fit", params=routed)  # It raises if a step has said nothing.
    return routed


def keyword_for(model: Any, key: str) -> str | None:
    """The argument of `fit` that takes the weights or the groups, unless they are declined."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        inner = keyword_for(last, key)
        return f"{name}__{inner}" if inner else None
    searched = getattr(model, "estimator", None) if hasattr(model, "refit") else None
    if searched is not None and key == "groups":
        return key if get_routing_for_object(model.cv).consumes("split", [key]) else None
    if searched is not None:  # A search hands its arguments on.
        return keyword_for(searched, key)
    return key if has_fit_parameter(model, key) and not declines(model, key) else None


def declines(model: Any, key: str, method: str = "fit") -> bool:
    """Whether it has asked not to get this, or to get something else under its name."""
    if isinstance(model, Pipeline):
        return declines(model.steps[-1][1], key, method)
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        return declines(model.estimator, key, method)
    requests = getattr(getattr(get_routing_for_object(model), method, None), "requests", {})
    request = requests.get(key)
    is_alias = isinstance(request, str) and request.isidentifier() and request != key
    return request is False or is_alias
