"""What may stand between a node and its aggregator: a TCP load balancer, or an HTTP CONNECT proxy."""

import socket
import struct
import threading
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field

POLL_SECONDS = 0.05


@dataclass
class Pipe:
    """One connection through a forwarder."""

    caller: socket.socket
    callee: socket.socket
    active: float = field(default_factory=time.monotonic)
    forgotten: bool = False
    closed: bool = False

    def reset(self):
        self.closed = True
        for end in (self.caller, self.callee):
            with suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.shutdown(socket.SHUT_RD)  # wakes its reader, and sends nothing


class Forwarder:
    """Passes loopback connections on to `target`. It resets one that has been quiet for `idle_seconds`."""

    def __init__(self, target, idle_seconds=None):
        self._target = ("127.0.0.1", int(target.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.accepted, self.pipes = 0, []
        self.refusing = False
        self.flowing = threading.Event()  # while it is clear, bytes are held back and nothing is closed
        self.flowing.set()
        _start(self._accept)
        if idle_seconds:
            _start(self._drop_idle, idle_seconds)

    def reset(self):
        for pipe in list(self.pipes):
            pipe.reset()

    def forget(self):
        """As a firewall that has lost its table: open connections go silent for good, and new ones work."""
        for pipe in list(self.pipes):
            pipe.forgotten = True

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reset()
        self.flowing.set()

    def _admits(self, caller):
        return not self.refusing

    def _chunks(self, source):
        while chunk := source.recv(65536):
            yield chunk

    def _accept(self):
        with suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                self.accepted += 1
                _start(self._serve, caller)

    def _serve(self, caller):
        with caller, socket.socket() as callee, suppress(OSError):
            self.pipes.append(pipe := Pipe(caller, callee))
            try:
                if self._admits(caller):
                    callee.connect(self._target)
                    back = _start(self._pass_on, pipe, callee, caller)
                    self._pass_on(pipe, caller, callee)
                    back.join()
            finally:
                self.pipes.remove(pipe)

    def _pass_on(self, pipe, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for chunk in self._chunks(source):
                self.flowing.wait()
                if pipe.closed:
                    return
                if not pipe.forgotten:
                    pipe.active = time.monotonic()
                    sink.sendall(chunk)
        self.flowing.wait()
        if not (pipe.forgotten or pipe.closed):
            with suppress(OSError):
                sink.shutdown(socket.SHUT_WR)

    def _drop_idle(self, seconds):
        while self._listener.fileno() >= 0:
            for pipe in list(self.pipes):
                if time.monotonic() - pipe.active > seconds:
                    pipe.reset()
            time.sleep(POLL_SECONDS)


class ConnectProxy(Forwarder):
    """Tunnels to `target` alone, for whoever gives `login`, which is USER:PASSWORD."""

    def __init__(self, target, login):
        self._asked = f"CONNECT {target} ".encode()
        self._login = b"Basic " + b64encode(login.encode())
        super().__init__(target)

    def _admits(self, caller):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := caller.recv(1)):
            head += byte
        admitted = head.startswith(self._asked) and self._login + b"\r\n" in head
        status = b"200 OK" if admitted else b"407 Proxy Authentication Required"
        caller.sendall(b"HTTP/1.1 " + status + b"\r\n\r\n")
        return admitted


def _start(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
