"""The public interface as data: signatures, flags, routes and the keys of JSON."""

import dataclasses
import inspect
import re

from commands import run
from typer.main import get_command

import parimutuel
from parimutuel.cli.main import app

_INHERITED = {"score", "get_params", "set_params"}


def parameters(function):
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        found[name] = {"kind": parameter.kind.name}
        if parameter.default is not parameter.empty:
            found[name]["default"] = repr(parameter.default)
    return found


def describe(public):
    """The parameters of a function; or those of a class and its methods, and its attributes."""
    if not inspect.isclass(public):
        return {"calls": {"": parameters(public)}, "attributes": [], "fields": []}
    own = {
        name
        for base in public.__mro__
        if base.__module__.startswith("parimutuel.")
        for name in vars(base)
        if not name.startswith("_") and not name.endswith("_request")  # scikit-learn adds those.
    }
    methods = [name for name in sorted(own) if callable(getattr(public, name))]
    calls = {name: parameters(getattr(public, name)) for name in methods}
    is_made_by_users = not issubclass(public, Exception | parimutuel.Result)
    if is_made_by_users:
        calls[""] = parameters(public)
    fields = getattr(public, "_fields", [])
    if dataclasses.is_dataclass(public):
        fields = [field.name for field in dataclasses.fields(public)]
    attributes = own | (_INHERITED & set(dir(public)))
    return {"calls": calls, "attributes": sorted(attributes), "fields": list(fields)}


def flags():
    """For each command, its options by flag, and its arguments by position."""
    program = get_command(app)
    commands = {"": program, **program.commands}
    return {name: _flags(name, command) for name, command in commands.items()}


def _flags(name, command):
    # Where Typer keeps an option's choices differs between its versions, but all print them.
    choices = dict(re.findall(r"(--[\w-]+) [<\[](\S+\|\S+)[>\]]", run(f"{name} --help")))
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    options = [param for param in command.params if param not in arguments]
    by_flag = {flag: option for option in options for flag in option.opts}
    return {
        str(key): {
            "required": param.required,
            "values": 0 if getattr(param, "is_flag", False) else param.nargs,
            "repeatable": param.multiple,
            "choices": choices[key].split("|") if key in choices else [],
        }
        for key, param in [*enumerate(arguments), *by_flag.items()]
    }


def routes(server):
    """For each route of the API, the fields that it takes, and whether each is required."""
    described = server.http.get("/api/openapi.json").json()
    found = {}
    for path, operations in described["paths"].items():
        address = re.sub(r"\{\w+\}", "*", path)  # A caller never writes those names.
        for method, operation in operations.items():
            found[f"{method.upper()} {address}"] = _fields(operation, described)
    return found


def _fields(operation, described):
    found = {}
    for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
        schema = body["schema"]
        if "$ref" in schema:
            schema = described["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        for name in schema["properties"]:
            found[f"{media_type} {name}"] = name in schema.get("required", [])
    return found


def keys_of(value):
    """The path to every key of some JSON, such as `.entrants[].name`."""
    return sorted(set(_keys(value, "")))


def _keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(item, f"{path}.{key}")
