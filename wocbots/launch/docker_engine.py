"""Connecting to a Docker engine, and putting its failures into words."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import docker
from docker.errors import APIError, DockerException
from docker.tls import TLSConfig
from paramiko import SSHException  # type: ignore[import-untyped]

from wocbots.errors import InputError, StateError, UnreachableError
from wocbots.rpc.address import Address

ANSWER_SECONDS = 30
_PORT_REFUSALS = ("already allocated", "already in use", "cannot assign requested address")
FIXES = {
    "ssh": "Check that `ssh` reaches it with no prompt, and that the user there can run `docker`.",
    "tcp": "Check the address, and that --engine-certs are that engine's.",
}


@contextmanager
def connected(url: str | None, certs: Path | None) -> Iterator[docker.DockerClient]:
    """Connect to the engine at `url`, or else to the one that the `docker` command would use."""
    logging.getLogger("paramiko").addHandler(logging.NullHandler())  # or it prints its own traceback
    url = url or os.environ.get("DOCKER_HOST") or _context_host()
    tls, usual = _tls(url, certs), socket.getdefaulttimeout()
    socket.setdefaulttimeout(ANSWER_SECONDS)  # the SDK gives its ssh connection none
    try:
        with closing(docker.DockerClient(url, tls=tls, timeout=ANSWER_SECONDS)) as engine:
            yield engine
    except APIError as error:
        raise StateError(f"The engine at {url} refused: {_refusal(error)}") from None
    except (DockerException, EOFError, OSError, SSHException) as error:
        fix = FIXES.get(urlsplit(url).scheme, "Start Docker, or name another engine with --engine.")
        raise UnreachableError(f"No Docker engine answers at {url} ({_root_cause(error)}). {fix}") from None
    finally:
        socket.setdefaulttimeout(usual)


def _context_host() -> str:
    context = docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
    return context.Host if context else docker.constants.DEFAULT_UNIX_SOCKET


def _tls(url: str, certs: Path | None) -> TLSConfig | None:
    """Return the TLS settings. Keys and data cross this connection, so plain text is allowed only on loopback."""
    scheme, _, place = url.partition("://")
    if scheme.removeprefix("http+") in ("unix", "npipe", "ssh"):
        return None
    if scheme != "tcp":
        raise InputError(f'"{url}" is not an engine. Write ssh://USER@HOST, tcp://HOST:PORT or unix://PATH.')
    if Address.parse(place).is_loopback and not certs:
        return None
    if not certs:
        raise InputError(
            f"{url} would get the agent's key in plain text. Give --engine-certs, or use ssh://."
        )
    authority, certificate, key = files = [certs / name for name in ("ca.pem", "cert.pem", "key.pem")]
    if not all(file.is_file() for file in files):
        raise InputError(f"{certs} must hold the engine's ca.pem, and a cert.pem and key.pem to show it.")
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        os.environ.pop(variable, None)  # or the SDK would trust those authorities in place of the engine's
    return TLSConfig((str(certificate), str(key)), str(authority), verify=True)


def _refusal(error: APIError) -> str:
    said = str(error.explanation).rstrip(".")
    if "bind source path does not exist" in said:
        return f"its machine has no file at {said.rpartition(': ')[2]}."
    if any(each in said for each in _PORT_REFUSALS):
        return f"{said.rpartition('): ')[2]}. Give --advertise one of its addresses and a free port."
    return f"{said}."


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error) or "it hung up"
