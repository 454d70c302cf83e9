"""Choosing a port for a process that is about to start."""

import socket
from dataclasses import replace

from wocbots.rpc.address import Address

LOOPBACK = "127.0.0.1"


def reserve(address: Address) -> Address:
    """Return the address, with a free port in place of 0. Refuse a busy port, whose owner might pass our check."""
    # A connection leaves the port in TIME_WAIT, so the system gives it only to a process that names it.
    with address.bind() as listener, socket.create_connection(listener.getsockname()[:2]):
        listener.accept()[0].close()
        return replace(address, port=listener.getsockname()[1])
