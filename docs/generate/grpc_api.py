"""The reference for the gRPC API, from the protos and their comments."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

from docs.generate.markdown import link, prose, table
from wocbots.access import GRANTS
from wocbots.aggregator.disclosure import ACCESS

PROTOS = Path(__file__).parents[2] / "protos"
SYNTAX, MESSAGE, ENUM, SERVICE, MEMBER, ONEOF = 12, 4, 5, 6, 2, 8  # field numbers in descriptor.proto


def page():
    files = compiled()
    yield "# The gRPC API"
    yield f"These are the protos in `protos/wocbots/v1`: {', '.join(link(Path(each.name).name) for each in files)}."
    for file in files:
        comments = comments_in(file)
        yield f"## {Path(file.name).name}"
        yield comments[SYNTAX,]
        for kind, parts, header, row in (
            (SERVICE, file.service, ("Call", "Request", "Response"), call),
            (MESSAGE, file.message_type, ("Field", "Type"), field),
            (ENUM, file.enum_type, ("Value",), lambda value, enum: (f"`{value.name}`",)),
        ):
            for number, part in enumerate(parts):
                members = getattr(part, {SERVICE: "method", MESSAGE: "field", ENUM: "value"}[kind])
                rows = [
                    (*row(each, part), comments[kind, number, MEMBER, at]) for at, each in enumerate(members)
                ]
                yield f"### {part.name}"
                yield comments[kind, number]
                yield from (text for path, text in comments.items() if path[:-1] == (kind, number, ONEOF))
                yield table((*header, "Meaning"), rows)
                if part.name == "AggregatorService":
                    yield table(("Who may call under TLS", "Calls"), callers())


def comments_in(file):
    return {
        tuple(each.path): prose((each.leading_comments + each.trailing_comments).replace("\n ", "\n"))
        for each in file.source_code_info.location
    }


@cache
def message_comments():
    """Return the comment on each message under its name, and that on each field under "Message.field"."""
    found = {}
    for file in compiled():
        comments = comments_in(file)
        for number, message in enumerate(file.message_type):
            found[message.name] = comments[MESSAGE, number]
            for at, each in enumerate(message.field):
                found[f"{message.name}.{each.name}"] = comments[MESSAGE, number, MEMBER, at]
    return found


def callers():
    for allowed in dict.fromkeys(ACCESS.values()):
        who = (
            f"a client with the grant `{each}`" if each in GRANTS else f"the role `{each}`"
            for each in allowed
        )
        yield " or ".join(who), ", ".join(f"`{name}`" for name in ACCESS if ACCESS[name] == allowed)


@cache
def compiled():
    with NamedTemporaryFile() as out:
        flags = f"--proto_path={PROTOS}", "--include_source_info", f"--descriptor_set_out={out.name}"
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *flags, *PROTOS.rglob("*.proto")], check=True
        )
        files = FileDescriptorSet.FromString(out.read()).file
    return sorted(files, key=lambda file: (not file.name.endswith("aggregator.proto"), file.name))


def call(method, service):
    ends = (method.client_streaming, method.input_type), (method.server_streaming, method.output_type)
    return f"`{method.name}`", *(("stream of " if streams else "") + named(name) for streams, name in ends)


def field(member, message):
    return f"`{member.name}`", type_of(member, message)


def type_of(member, message):
    nested = {each.name: each for each in message.nested_type}.get(member.type_name.rpartition(".")[2])
    if nested and nested.options.map_entry:
        return "map of {} to {}".format(*(type_of(each, nested) for each in nested.field))
    scalar = FieldDescriptorProto.Type.Name(member.type).removeprefix("TYPE_").lower()
    name = named(member.type_name) if member.type_name else scalar
    if member.label == member.LABEL_REPEATED:
        return f"list of {name}"
    return f"optional {name}" if member.HasField("oneof_index") else name


def named(full_name):
    name = full_name.removeprefix(".wocbots.v1.")
    return f"`{name.lstrip('.')}`" if "." in name else link(name)
