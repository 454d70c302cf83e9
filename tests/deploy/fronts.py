"""TLS and ssh on loopback, in front of a real engine, as a remote machine would offer them."""

import os
import socket
import ssl
import subprocess
from contextlib import contextmanager, suppress
from select import select
from threading import Thread

import paramiko

from tests.deploy.openssl import self_signed


@contextmanager
def listening(serve):
    def accept():
        with suppress(OSError):
            while True:
                Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def relay(caller, engine, command="docker system dial-stdio"):
    near, far = socket.socketpair()
    with far:
        dialled = subprocess.Popen(
            command.split(), stdin=far, stdout=far, env=os.environ | {"DOCKER_HOST": engine}
        )
    with suppress(OSError, EOFError), near, caller:
        while data := (source := select([caller, near], [], [])[0][0]).recv(2**16):
            (near if source is caller else caller).sendall(data)
    dialled.terminate()
    dialled.wait()


@contextmanager
def over_tls(engine, folder):
    """Gives the flags for `wocbots spawn`."""

    def serve(connection):
        with suppress(OSError):
            relay(context.wrap_socket(connection, server_side=True), engine)

    self_signed(folder / "ca.pem", folder / "server.pem", "IP:127.0.0.1")
    self_signed(folder / "cert.pem", folder / "key.pem", "DNS:client")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "cert.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(folder / "ca.pem", folder / "server.pem")
    with listening(serve) as port:
        yield f"--engine=tcp://127.0.0.1:{port}", f"--engine-certs={folder}"


class Shell(paramiko.ServerInterface):
    def __init__(self, engine, user_key):
        self._engine = engine
        self._user_key = user_key

    def get_allowed_auths(self, username):
        return "publickey"

    def check_auth_publickey(self, username, key):
        return paramiko.AUTH_SUCCESSFUL if key == self._user_key else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        Thread(target=relay, args=(channel, self._engine, command.decode()), daemon=True).start()
        return True


@contextmanager
def over_ssh(engine, home):
    """Gives the flags for `wocbots spawn`, for a user with this home."""

    def serve(connection):
        transport = paramiko.Transport(connection)
        transport.add_server_key(host_key)
        transport.start_server(server=Shell(engine, user_key))

    host_key, user_key = paramiko.ECDSAKey.generate(), paramiko.ECDSAKey.generate()
    (home / ".ssh").mkdir()
    user_key.write_private_key_file(home / ".ssh/id_ecdsa")
    with listening(serve) as port:
        (home / ".ssh/known_hosts").write_text(
            f"[127.0.0.1]:{port} {host_key.get_name()} {host_key.get_base64()}\n"
        )
        yield (f"--engine=ssh://me@127.0.0.1:{port}",)
