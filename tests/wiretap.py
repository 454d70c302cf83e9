"""A loopback proxy that records every byte that passes, in either direction."""

import socket
import threading
from contextlib import suppress


class Wiretap:
    def __init__(self, target):
        self._target = ("127.0.0.1", int(target.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.streams = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            caller, _ = self._listener.accept()
            try:
                callee = socket.create_connection(self._target)
            except OSError:
                caller.close()
                continue
            for ends in ((caller, callee), (callee, caller)):
                self.streams.append(bytearray())
                threading.Thread(target=self._pass_on, args=(*ends, self.streams[-1]), daemon=True).start()

    def _pass_on(self, source, sink, record):
        with suppress(OSError):
            while chunk := source.recv(65536):
                record += chunk
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)
