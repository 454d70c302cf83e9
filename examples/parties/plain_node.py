"""A party's node written from the protos alone. It imports nothing from wocbots.

Its one agent is solitary, so it needs just three calls. It scores a row by one numeric column.

    python -m grpc_tools.protoc -I protos --descriptor_set_out=wocbots.pb --include_imports protos/wocbots/v1/*.proto
    python plain_node.py wocbots.pb HOST:PORT NAME FILE ID_COLUMN COLUMN
"""

import csv
import json
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
from google.protobuf import descriptor_pb2, message_factory

descriptors, aggregator, name, data, id_column, column = sys.argv[1:]
files = descriptor_pb2.FileDescriptorSet.FromString(Path(descriptors).read_bytes()).file
message = {
    full.removeprefix("wocbots.v1."): kind for full, kind in message_factory.GetMessages(files).items()
}
with Path(data).open(newline="", encoding="utf-8-sig") as file:
    values = {row[id_column]: float(row[column] or "nan") for row in csv.DictReader(file)}
saved = Path(data).with_suffix(".json")
models = json.loads(saved.read_text()) if saved.exists() else {}


def look_up(ids):
    return np.array([values.get(each, np.nan) for each in ids])


def fit(x, yes):
    """The slope and intercept of the log-odds, if both classes are normal with one variance."""
    high, low = np.nanmean(x[yes]), np.nanmean(x[~yes])
    slope = (high - low) / np.nanvar(x - np.where(yes, high, low))
    return [slope, np.log(yes.sum() / (~yes).sum()) - slope * (high + low) / 2]


def match_ids(request, context):
    return message["MatchIdsResponse"](held=bytes(each in values for each in request.ids))


def learn(request, context):
    x, yes = look_up(request.ids), np.frombuffer(request.labels, "<f4") == 1
    folds = np.frombuffer(request.folds, "i1")
    opinions = np.empty(len(x), "<f4")
    for fold in np.unique(folds):
        training = (folds != fold) & (folds >= 0)
        opinions[folds == fold] = np.polyval(fit(x[training], yes[training]), x[folds == fold])
    if request.version:
        models[request.version] = fit(x, yes)
        saved.write_text(json.dumps(models))
    return message["LearnResponse"](opinions=[{"author": name, "values": opinions.tobytes()}])


def truth(request, context):
    opinion = np.polyval(models[request.version], look_up(request.ids)).astype("<f4")
    unheld = bytes(each not in values for each in request.ids)
    return message["TruthResponse"](opinion=opinion.tobytes(), unheld=unheld)


def serialise(response):
    return response.SerializeToString()


server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", 2**27)])
calls = {"MatchIds": match_ids, "Learn": learn, "Truth": truth}
handlers = {
    call: grpc.unary_unary_rpc_method_handler(handler, message[f"{call}Request"].FromString, serialise)
    for call, handler in calls.items()
}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("wocbots.v1.AgentService", handlers)])
address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
server.start()

join = grpc.insecure_channel(aggregator).unary_unary("/wocbots.v1.AggregatorService/Join", serialise)
node, agent = uuid.uuid4().hex, {"name": name, "party": name, "columns": [column], "solitary": True}
while True:
    heartbeat = message["JoinRequest"](
        node=node, address=address, protocol=4, offers=[{"agent": agent, "versions": models}]
    )
    try:
        join(heartbeat, timeout=10)
    except grpc.RpcError as failure:
        print(failure.details(), file=sys.stderr)
    time.sleep(1)
