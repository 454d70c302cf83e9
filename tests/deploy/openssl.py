"""An ordinary certificate, such as a web server or a Docker engine has."""

from tests.deploy.hosts import run


def self_signed(certificate, key, name):
    """`name` is as openssl writes it, such as "IP:127.0.0.1"."""
    kind = "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1"
    names = "-subj", "/CN=test", "-addext", f"subjectAltName={name}"
    run("openssl", "req", *kind, *names, "-out", certificate, "-keyout", key)
