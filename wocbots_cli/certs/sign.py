"""`wocbots certs sign`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wocbots.errors import InputError
from wocbots_cli.certs.flags import Terms, described, sets_terms
from wocbots_cli.flags.parameters import Authority


@sets_terms
def sign(
    request: Annotated[Path, Argument(metavar="REQUEST", help="A file from `wocbots certs request`.")],
    terms: Terms,
    authority: Authority = Path("certs"),
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="Whose request it must be.  [default: the file's name]"),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where to write cert.pem and ca.pem.  [default: DIR/NAME]")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Give a name that is in use to another key, or another role.")
    ] = False,
) -> None:
    """Sign a request, for a new name or a renewal. One for another's name or role is refused.

    \b
    Examples:
      wocbots certs sign bureau.csr --role party
      wocbots certs sign analyst.csr --role client --grant explain --days 90
    """
    from wocbots.access import NAME
    from wocbots.launch import certificates
    from wocbots.launch.certificate_requests import read_request
    from wocbots.launch.keys import fingerprint

    asked = read_request(request)
    if not name and not NAME.fullmatch(request.stem):
        raise InputError(f"{request} is not called NAME.csr. Say whose request it is with --name.")
    identity = terms.identity(name or request.stem)
    folder = out or authority / identity.name
    signed = certificates.sign(authority, asked, identity, folder, terms.expires, replace)
    print(f"Signed the key {fingerprint(asked.key)} for {described(signed)}.")
    print(f"Send back {folder / 'cert.pem'} and {folder / 'ca.pem'}. Neither is secret.")
