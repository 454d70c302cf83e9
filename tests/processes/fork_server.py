"""The process that tests/processes/forking.py forks. It takes orders on standard input, which is a socket.

It loads only what has no state that a service would notice. Our own services stay out, since they register metrics.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import sys
from importlib import import_module
from pathlib import Path

LOADED = """
cattrs clevercsv cryptography.x509 fastapi grpc.aio jinja2 jwt loky numpy opendp.measurements pandas prometheus_client
psycopg pyarrow.parquet rich.progress scipy.optimize sklearn.metrics sklearn.tree sqlalchemy.dialects.postgresql
sqlalchemy.dialects.sqlite torch.optim.adam uvicorn uvloop wocbots.client.remote wocbots.store.store wocbots_cli.main
"""


def serve():
    """Return, in a new process each time, the order for it. The server itself ends with its socket."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as orders:
        while True:
            order, files, _, _ = socket.recv_fds(orders, 2**17, 4)
            if not order:
                os._exit(0)
            if not os.fork():
                break
            for each in files:
                os.close(each)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    *streams, report = files
    if child := os.fork():
        for each in (0, *streams):
            os.close(each)
        watch(child, report)
    os.close(report)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    return json.loads(order)


def watch(child, report):
    """Report the child's id, and later its exit status, which only its parent can learn."""
    try:
        os.write(report, b"%d\n" % child)
        os.write(report, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    finally:
        os._exit(0)


def run(arguments, env, folder):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(
        env, LOKY_MAX_CPU_COUNT="1"
    )  # other tests keep the cores busy, so workers would not pay
    sys.modules["numpy"].random.seed()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__")
    else:
        sys.argv = arguments
        sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
        runpy.run_path(arguments[0], run_name="__main__")


def leave():
    """End after every other exit handler, but before Python takes the libraries apart, which is slow."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


if __name__ == "__main__":
    status = 1
    atexit.register(leave)
    os.environ.update(GRPC_VERBOSITY="NONE", OMP_NUM_THREADS="1")  # as a service has them when it loads these
    for name in LOADED.split():
        import_module(name)
    gc.freeze()
    try:
        run(**serve())
        status = 0
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
