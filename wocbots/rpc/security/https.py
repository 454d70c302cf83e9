"""An ordinary HTTPS certificate, for pages and metrics."""

import ssl
from pathlib import Path

from wocbots.errors import InputError


def https_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(
            f"{certificate} and {key} are not a readable certificate and its key. Give both as PEM files."
        ) from error
    return context
