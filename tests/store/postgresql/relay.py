"""A relay on loopback between a store and the test's own server, which drops or holds back what it is told to."""

import socket
from contextlib import suppress
from threading import Event, Thread

from tests.postgres import PASSWORD
from wocbots.store.location import locate


class Relay:
    def __init__(self, server, url, monkeypatch):
        self.cut_at_commit = ""  # the next write's commit is cut "before" or "after" the server has seen it
        self.cuts = 0
        self.drops_statements = False  # as a full pool does, though it lets new connections in
        self.flowing = Event()  # while it is clear nothing passes, as if the store's process were frozen
        self.flowing.set()
        self._port = int(server.address.partition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._forgotten = [self._listener], set()
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = locate(f"{str(url).replace(server.address, address)}&sslmode=disable")

    def __enter__(self):
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.flowing.set()
        _end(*self._sockets)

    def cut_all(self):
        _end(*self._sockets[1:])

    def forget_all(self):
        """Drop whatever comes on the present connections from now on, but keep them open."""
        self._forgotten = set(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += near, far
                mute = Event()
                Thread(target=self._pass_on, args=[near, far, mute, True], daemon=True).start()
                Thread(target=self._pass_on, args=[far, near, mute, False], daemon=True).start()

    def _pass_on(self, source, sink, mute, is_upward):
        with suppress(OSError):
            while data := source.recv(2**16):
                self.flowing.wait()
                if source in self._forgotten or (self.drops_statements and b"SELECT" in data):
                    continue
                if is_upward and self.cut_at_commit and b"INSERT INTO store_writers" in data:
                    when, self.cut_at_commit = self.cut_at_commit, ""
                    self.cuts += 1
                    if when == "before":
                        break
                    mute.set()
                elif mute.is_set():
                    break
                sink.sendall(data)
        if source not in self._forgotten:
            _end(source, sink)


def _end(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
