"""The reference for the Python API, from its signatures, docstrings and the comments on its fields."""

import ast
import inspect
import re
import sys
from dataclasses import is_dataclass
from typing import get_args, get_type_hints, is_typeddict

import wocbots
from docs.generate.fields import definition, fields, from_protos
from docs.generate.markdown import code, link, prose, table
from wocbots.casting import Role
from wocbots.crowd.arena.moving import View
from wocbots.crowd.arena.talking import Peer
from wocbots.crowd.rules.paper import Stance

CLASSES = [getattr(wocbots, name) for name in ("Client", "AsyncClient", "CrowdClassifier", "CrowdRegressor")]
FOR_THE_COMMANDS = "as_of_column", "labelled", "training_rows_in"
FOR_POLICIES = Role, View, Peer, Stance


def page():
    yield "# The Python API"
    yield prose(wocbots.__doc__)
    yield f"This page covers {', '.join(link(each.__name__) for each in CLASSES)}, and their {link('Records')}."
    records = dict.fromkeys(FOR_POLICIES)
    for cls in CLASSES:
        yield f"## {cls.__name__}"
        yield code(signature(cls.__init__, cls.__name__), "py")
        yield docstring(cls)
        if cls is wocbots.AsyncClient:
            names = [f"`{name}`" for name, each in vars(cls).items() if hasattr(each, "__wrapped__")]
            yield f"It also has these methods of `Client`, as coroutines: {', '.join(sorted(names))}."
        for name, method in own_methods(cls):
            yield f"### {cls.__name__}.{name}"
            yield code(signature(method, name), "py")
            yield docstring(method)
            collect(get_type_hints(method).values(), records)
    yield "## Records"
    yield "A field that is described as unset is `None`. A `Cell` of the arena is a tuple of x, y and floor."
    for record in sorted(records, key=lambda each: each.__name__):
        yield f"### {record.__name__}"
        yield docstring(record) if ast.get_docstring(definition(record)[0]) else from_protos(record.__name__)
        yield f"It is in `{public_module(record)}`."
        rows = [
            (f"`{name}`", f"`{kind}`", default and f"`{default}`", meaning)
            for name, kind, default, meaning in fields(record)
        ]
        yield table(("Field", "Type", "Default", "Meaning"), rows)


def own_methods(cls):
    """Yield the public methods that wocbots wrote, but not those that only wrap the same method of `Client`."""
    for name, method in inspect.getmembers(cls, inspect.isroutine):
        is_wrapper = cls is wocbots.AsyncClient and hasattr(method, "__wrapped__")
        if (
            not name.startswith("_")
            and name not in FOR_THE_COMMANDS
            and method.__module__.startswith("wocbots")
            and not is_wrapper
        ):
            yield name, method


def signature(function, name):
    tree = definition(function)[0]
    tree.args.args = [each for each in tree.args.args if each.arg not in ("self", "cls")]
    returns = f" -> {ast.unparse(tree.returns)}" if function.__name__ != "__init__" else ""
    arguments = ast.unparse(tree.args).replace("=", " = ")
    if len(arguments) > 80:
        arguments = "\n    " + re.sub(r", (?=\w+: |\*)", ",\n    ", arguments) + "\n"
    return f"{'async ' if inspect.iscoroutinefunction(function) else ''}{name}({arguments}){returns}"


def docstring(thing):
    """Return a docstring as Markdown. Its sections of `name : meaning` lines become lists."""
    text = re.sub(r"^(\w+)\n-+$", r"\1:\n", prose(inspect.getdoc(thing)), flags=re.MULTILINE)
    return re.sub(r"^(\w[\w, ]*) : ", r"- `\1`: ", text, flags=re.MULTILINE)


def collect(types, records):
    """Add each of our dataclasses and typed dicts that these types mention, however deeply."""
    for each in types:
        collect(get_args(each), records)
        is_record = isinstance(each, type) and (is_dataclass(each) or is_typeddict(each))
        if is_record and each not in records:
            records[each] = None
            collect(get_type_hints(each).values(), records)


def public_module(record):
    """Return where to import a record from: its package if that offers it, and otherwise its own module."""
    package = record.__module__.rpartition(".")[0]
    return package if record.__name__ in getattr(sys.modules[package], "__all__", ()) else record.__module__
