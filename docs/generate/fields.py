"""The fields of a dataclass or a typed dict, with the comments that explain them.

A field with no comment of its own takes that of the same field in the record's proto message.
"""

import ast
import inspect
import re
from dataclasses import is_dataclass
from itertools import takewhile
from textwrap import dedent

from docs.generate.grpc_api import message_comments
from docs.generate.markdown import prose

MESSAGES = {  # the records whose proto message has another name
    "Band": "CalibrationBand",
    "Description": "DescribeResponse",
    "EffectsReport": "ShowEffectsResponse",
    "Forgotten": "ForgetResponse",
    "Keywords": "PredictRequest",
    "MonitorReport": "MonitorResponse",
    "PartyStanding": "StandingResponse",
    "Point": "EffectPoint",
    "Prediction": "Verdict",
    "Receipt": "ReportOutcomesResponse",
    "Removal": "RemoveResponse",
    "Status": "StatusResponse",
    "TrainKeywords": "TrainRequest",
}


def from_protos(record, *field):
    """Return the protos' comment on the record of this name, or on one of its fields. It is "" if they have none."""
    return message_comments().get(".".join([MESSAGES.get(record, record), *field]), "")


def definition(thing):
    source = dedent(inspect.getsource(thing))
    return ast.parse(source).body[0], source.splitlines()


def fields(record):
    """Yield each field's name, type, default and meaning. Its comment is on its own lines, or just above them."""
    for base in filter(is_dataclass, record.__bases__):
        yield from fields(base)
    tree, lines = definition(record)
    for each in (each for each in tree.body if isinstance(each, ast.AnnAssign)):
        above = takewhile(lambda line: line.lstrip().startswith("#"), reversed(lines[: each.lineno - 1]))
        own = [*reversed(list(above)), *lines[each.lineno - 1 : each.end_lineno]]
        comment = " ".join(re.findall(r"  # (.*)", "\n".join(own)))
        meaning = prose(comment) or from_protos(record.__name__, each.target.id)
        yield each.target.id, ast.unparse(each.annotation), default_of(each.value), meaning


def default_of(value):
    if isinstance(value, ast.Call):  # of `field`
        value = next((each.value for each in value.keywords if each.arg == "default"), None)
    return ast.unparse(value) if value else ""
