"""`wocbots certs`: a command for each step of mutual TLS, and one for bearer tokens."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from wocbots.access import NAME, Identity
from wocbots.errors import InputError
from wocbots_cli.flags.connection import WholeCrowdConnection
from wocbots_cli.flags.groups import FlagGroup
from wocbots_cli.flags.parameters import Aggregator, Authority, BundleName, Json
from wocbots_cli.output import note, print_json

Bundles = Annotated[Path, Option("--dir", metavar="DIR", help="The bundle will be DIR/NAME.")]


@dataclass(frozen=True)
class Terms:
    """What the authority states in a certificate or a token."""

    role: Annotated[Literal["operator", "service", "party", "client"], Option(help="What the name may do.")]
    grant: Annotated[
        list[str] | None,
        Option(
            metavar="explain|outcomes|train",
            help="What a client may do beyond asking for verdicts. May be repeated.",
        ),
    ] = None
    days: Annotated[int, Option(min=1, max=3650, metavar="N", help="How long it is good for.")] = 365

    @property
    def expires(self) -> datetime:
        return datetime.now(UTC) + timedelta(self.days)

    def identity(self, name: str) -> Identity:
        return Identity(name, self.role, frozenset(self.grant or ()))


def _described(identity: Identity) -> str:
    grants = f", with --grant {' and '.join(sorted(identity.grants))}" if identity.grants else ""
    return f"the {identity.role} {identity.name}{grants}, until {identity.expires:%Y-%m-%d}"


TermsFlags = Annotated[Terms, FlagGroup(Terms)]


def init(
    authority: Authority = Path("certs"),
    authority_only: Annotated[
        bool, Option("--authority-only", help="Make no bundle, since each machine will send a request.")
    ] = False,
    parties: Annotated[
        list[str] | None,
        Option(
            "--party",
            metavar="NAME",
            help="Also make a bundle for this party on this machine. May be repeated.",
        ),
    ] = None,
) -> None:
    """Make an authority, with bundles for an aggregator, an arena and an operator on this machine.

    A bundle is a folder with a key, its certificate and the authority's certificate. Whoever has the authority's
    ca.key can sign a certificate for any name, so keep that file off the machines that serve.

    \b
    Examples:
      wocbots certs init --party bureau --party bank
      wocbots certs init --dir authority --authority-only
    """
    from wocbots.launch.certificate_requests import require_name
    from wocbots.launch.certificates import make_authority

    usual = {"aggregator": Terms("service"), "arena": Terms("service"), "operator": Terms("operator")}
    roles = {} if authority_only else usual
    for name in parties or ():
        require_name(name)
        if name in roles:
            raise InputError(f'The name "{name}" is taken. Give each party a name of its own.')
        roles[name] = Terms("party")
    make_authority(authority)
    print(f"Made an authority in {authority}. Keep {authority / 'ca.key'} to yourself.")
    for name, terms in roles.items():
        _issue_bundle(name, terms, authority)


def request(name: BundleName, bundles: Bundles = Path("certs")) -> None:
    """Make a key on the machine that will use it, and a request for the authority to sign.

    If the bundle has a key already, it is kept, and the request is for a renewal.

    To change the key too, make the request in another --dir, have it signed with --replace, and copy all three files
    over the old ones. A service keeps its last good bundle while the new files are incomplete.

    \b
    Example:
      wocbots certs request bureau
    """
    from wocbots.launch.certificate_requests import make_request
    from wocbots.launch.keys import fingerprint

    folder = bundles / name
    verb = "Kept" if (folder / "key.pem").exists() else "Made"
    made = make_request(name, folder)
    print(
        f"{verb} the key {folder / 'key.pem'}, which stays here. Its fingerprint is {fingerprint(made.key)}."
    )
    print(f"Send {made.path} to the authority. Put the cert.pem and ca.pem that come back in {folder}.")


def sign(
    requests: Annotated[
        list[Path], Argument(metavar="REQUEST...", help="Files from `wocbots certs request`.")
    ],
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
    *,
    terms: TermsFlags,
) -> None:
    """Sign requests, for new names or for renewals.

    A certificate takes only the key from a request. Its name is that of the request's file, and your flags give its
    role and grants. A request is refused if it asks for anything else, if it was altered, or if its key is neither
    P-256 nor RSA of at least 2,048 bits. A request is PKCS #10 in PEM, so OpenSSL can make one too.

    \b
    Examples:
      wocbots certs sign bureau.csr bank.csr --role party
      wocbots certs sign analyst.csr --role client --grant explain --days 90
    """
    from wocbots.launch import certificates
    from wocbots.launch.certificate_requests import read_request
    from wocbots.launch.keys import fingerprint

    if len(requests) > 1 and (name or out):
        raise InputError("--name and --out are for one request. Sign these one at a time.")
    for asked in [read_request(each) for each in requests]:
        if not name and not NAME.fullmatch(asked.path.stem):
            raise InputError(f"{asked.path} is not called NAME.csr. Say whose request it is with --name.")
        identity = terms.identity(name or asked.path.stem)
        folder = out or authority / identity.name
        signed = certificates.sign(authority, asked, identity, folder, terms.expires, replace)
        print(f"Signed the key {fingerprint(asked.key)} for {_described(signed)}.")
        print(f"Send back {folder / 'cert.pem'} and {folder / 'ca.pem'}. Neither is secret.")


def issue(name: BundleName, authority: Authority = Path("certs"), *, terms: TermsFlags) -> None:
    """Make a whole bundle in DIR/NAME, with a new key, for use on this machine.

    For any other machine, `certs request` and `certs sign` leave the key where it is used.

    \b
    Example:
      wocbots certs issue web --role client
    """
    _issue_bundle(name, terms, authority)


def _issue_bundle(name: str, terms: Terms, authority: Path) -> None:
    from wocbots.launch import certificates

    issued = certificates.issue(authority, terms.identity(name), authority / name, terms.expires)
    print(f"Issued {authority / name} to {_described(issued)}.")


def token(name: BundleName, authority: Authority = Path("certs"), *, terms: TermsFlags) -> None:
    """Print a bearer token for the HTTP API. Whoever has the token can call as NAME, so keep it secret.

    \b
    Example:
      wocbots certs token web --role client --grant outcomes --days 90 > web.token
    """
    from wocbots.launch.certificates import issue_token

    text, stated = issue_token(authority, terms.identity(name), terms.expires)
    print(text)
    note(f"Signed a token for {_described(stated)}. Its serial number is {stated.serial}.")
    if stated.role in ("party", "service"):
        note(f"The HTTP API has no call for a {stated.role}. An application needs --role client.")


def list_(authority: Authority = Path("certs"), as_json: Json = False) -> None:
    """List the authority's certificates and tokens that have not expired, with their serial numbers and days left.

    \b
    Example:
      wocbots certs list --dir certs
    """
    from wocbots.launch.certificates import issued, issued_tokens
    from wocbots.reports.status import certificates_table, certificates_text

    certificates, tokens = _unexpired(issued(authority)), _unexpired(issued_tokens(authority))
    if as_json:
        print_json([vars(each.certificate) | {"kind": each.credential} for each in (*certificates, *tokens)])
        return
    text = certificates_text([each.certificate for each in certificates])
    print(text or "The authority has no certificate that is still good.")
    if tokens:
        print(f"\n{certificates_table([each.certificate for each in tokens], 'token')}")


def _unexpired(identities: list[Identity]) -> list[Identity]:
    return sorted((each for each in identities if each.days_left > 0), key=lambda each: each.name)


def revoke(
    aggregator: Aggregator,
    serial: Annotated[str, Argument(metavar="SERIAL", help="As `certs list` or `status` prints it.")],
    lift: Annotated[bool, Option("--lift", help="Take the certificate or token again.")] = False,
    *,
    connection: WholeCrowdConnection,
) -> None:
    """Have an aggregator refuse one certificate or token, from now on. Others of its name go on working.

    \b
    Example:
      wocbots certs revoke grpc://10.0.0.5:50051 3F1C9A6E52D07B84C1E5A90B7D2F6483AC50E917 --certs certs/operator
    """
    with connection.client(aggregator) as client:
        print(f"Revoked: {', '.join(client.revoke(serial, lift=lift)) or 'none'}.")


def shut_out(
    aggregator: Aggregator,
    name: BundleName,
    lift: Annotated[bool, Option("--lift", help="Let the name in again.")] = False,
    *,
    connection: WholeCrowdConnection,
) -> None:
    """Have an aggregator refuse every certificate and token of one name, from now on.

    \b
    Example:
      wocbots certs shut-out grpc://10.0.0.5:50051 bureau --certs certs/operator
    """
    with connection.client(aggregator) as client:
        print(f"Shut out: {', '.join(client.shut_out(name, lift=lift)) or 'nobody'}.")
