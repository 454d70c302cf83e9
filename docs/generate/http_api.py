"""The reference for the HTTP API, from its OpenAPI description."""

from typing import get_type_hints
from unittest.mock import Mock

from aggregator_service.http.app import http_api
from docs.generate.fields import fields, from_protos
from docs.generate.markdown import link, prose, table
from docs.generate.python_api import collect
from wocbots.aggregator.predict.verdicts import Verdict


def page():
    app, records = http_api(Mock(), None), {}
    description = app.openapi()
    collect([Verdict, *(get_type_hints(route.endpoint)["return"] for route in app.routes)], records)
    meanings = {(each.__name__, key): meaning for each in records for key, *_, meaning in fields(each)}
    calls = {
        f"{verb.upper()} {path}": call
        for path, verbs in description["paths"].items()
        for verb, call in verbs.items()
    }
    yield "# The HTTP API"
    yield description["info"]["summary"]
    yield prose(description["info"].get("description"))
    for name, call in calls.items():
        yield f"## {name}"
        yield prose(call["description"])
        if "requestBody" in call:
            yield f"The body is the object {type_in(call['requestBody'])}."
        yield f"The answer is the object {type_in(call['responses']['200'])}."
        rows = [
            (f"`{each['name']}`", each["in"], prose(each.get("description")))
            for each in call.get("parameters", ())
        ]
        yield table(("Parameter", "In", "Meaning"), rows)
    errors = {
        status: each
        for call in calls.values()
        for status, each in call["responses"].items()
        if status >= "400"
    }
    yield "## Errors"
    yield f"Every error is the object {type_in(errors['400'])}."
    yield table(
        ("Status", "When"), [(status, prose(errors[status]["description"])) for status in sorted(errors)]
    )
    yield "## Objects"
    yield "A field that is described as unset is `null`. A cell of the arena is an array of x, y and floor."
    for name, schema in description["components"]["schemas"].items():
        yield f"### {name}"
        yield prose(schema.get("description")) or from_protos(name)
        rows = [
            (
                f"`{key}`",
                type_of(each),
                meanings.get((name, key)) or prose(each.get("description")) or from_protos(name, key),
            )
            for key, each in schema.get("properties", {}).items()
        ]
        yield table(("Field", "Type", "Meaning"), rows)


def type_in(body):
    return type_of(body["content"]["application/json"]["schema"])


def type_of(schema):
    if "$ref" in schema:
        return link(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(type_of, schema["anyOf"])))
    if isinstance(schema.get("items"), dict):
        return f"list of {type_of(schema['items'])}"
    return schema.get("type", "any")
