"""Requests, signing, and what strict verifiers make of the result."""

import shutil
import ssl
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.verification import PolicyBuilder, Store

from tests.processes.old_bundles import old_authority, old_bundle
from wocbots.access import Identity, read_serial
from wocbots.errors import InputError
from wocbots.launch.certificates import issued
from wocbots.launch.keys import common_name, new_key, private_pem
from wocbots.rpc.security.tls import load_bundle


@pytest.fixture(autouse=True)
def authority(wocbots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert wocbots("certs", "init", "--authority-only").ok


@pytest.fixture
def obtain(wocbots):
    """The owner's machine is the folder `owner`. Only the request goes out, and only what `sign` wrote comes back."""

    def obtain(name, *flags, owner="owner"):
        assert wocbots("certs", "request", name, f"--dir={owner}").ok
        signing = wocbots("certs", "sign", shutil.copy(f"{owner}/{name}/{name}.csr", "."), *flags)
        if signing.ok:
            shutil.copytree(f"certs/{name}", f"{owner}/{name}", dirs_exist_ok=True)
        return signing

    return obtain


def shake_hands(server, client, strict=True):
    """In memory. Each side verifies the other as Python 3.13 does by default."""
    ends, pipes = [], (ssl.MemoryBIO(), ssl.MemoryBIO())
    for folder, serves in ((Path(client), False), (Path(server), True)):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if serves else ssl.PROTOCOL_TLS_CLIENT)
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_STRICT * strict
        context.load_verify_locations(folder / "ca.pem")
        context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
        host = None if serves else load_bundle(Path(server)).identity.host
        ends.append(context.wrap_bio(pipes[serves], pipes[not serves], serves, host))
    for end in ends * 3:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return all(end.getpeercert() for end in ends)


def write_request(path, key, subject, *names):
    draft = x509.CertificateSigningRequestBuilder(common_name(subject))
    if names:
        draft = draft.add_extension(x509.SubjectAlternativeName(names), False)
    draft = draft.add_extension(x509.BasicConstraints(ca=True, path_length=None), True)
    digest = None if isinstance(key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    Path(path).write_bytes(draft.sign(key, digest).public_bytes(Encoding.PEM))
    return path


def test_a_key_stays_with_its_owner_and_both_sides_print_its_fingerprint(wocbots, obtain):
    signing = obtain("web", "--role=client", "--grant=explain", "--days=90")
    identity = load_bundle(Path("owner/web")).identity
    assert identity == Identity("web", "client", frozenset({"explain"})) and round(identity.days_left) == 90
    held = [path for path in Path().rglob("*") if path.is_file() and b"PRIVATE KEY" in path.read_bytes()]
    assert sorted(map(str, held)) == ["certs/ca.key", "owner/web/key.pem"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in Path("owner/web").iterdir())
    assert signing.out.split()[3] in wocbots("certs", "request", "web", "--dir=owner").out


def test_on_one_machine_the_two_commands_make_a_whole_bundle(wocbots):
    assert wocbots("certs", "request", "bank").ok
    with pytest.raises(InputError, match="come back from `wocbots certs sign`"):
        load_bundle(Path("certs/bank"))
    assert wocbots("certs", "sign", "certs/bank/bank.csr", "--role=party").ok
    assert load_bundle(Path("certs/bank")).identity == Identity("bank", "party")


def test_a_renewal_keeps_the_key_and_is_recorded_under_a_new_serial_number(obtain):
    obtain("bank", "--role=party", "--days=5")
    key = Path("owner/bank/key.pem").read_bytes()
    assert obtain("bank", "--role=party").ok and Path("owner/bank/key.pem").read_bytes() == key
    first, second = issued(Path("certs"))
    assert first.serial != second.serial == load_bundle(Path("owner/bank")).identity.serial


def test_no_certificate_outlives_its_authority(obtain):
    old_authority(Path("certs"), days=20)
    obtain("bank", "--role=party")
    assert round(load_bundle(Path("owner/bank")).identity.days_left) == 20


def test_a_name_goes_to_another_key_or_role_only_with_replace(obtain):
    obtain("bank", "--role=party")
    assert "belongs to another key" in obtain("bank", "--role=party", owner="other").error
    assert "has the role party" in obtain("bank", "--role=operator").error
    assert len(issued(Path("certs"))) == 1
    assert obtain("bank", "--role=party", "--replace", owner="other").ok
    assert "belongs to another key" in obtain("bank", "--role=party").error


def test_a_bundle_that_an_earlier_release_issued_holds_its_name_and_is_not_spoilt(obtain):
    old_authority(Path("certs"))
    old = load_bundle(old_bundle(Path("certs"), "bank", "party")).identity
    assert "belongs to another key" in obtain("bank", "--role=party").error
    assert "would no longer be a bundle" in obtain("bank", "--role=party", "--replace").error
    assert obtain("shop", "--role=party").ok
    shutil.rmtree("certs/bank")
    assert obtain("bank", "--role=party", "--replace").ok
    assert old.serial in [each.serial for each in issued(Path("certs"))]


@pytest.mark.parametrize(
    "names",
    [
        ["bank"],
        ["shop.operator.wocbots"],
        ["shop", x509.DNSName("aggregator.service.wocbots")],
        ["shop", x509.UniformResourceIdentifier("wocbots://grant/explain")],
    ],
)
def test_a_request_for_anothers_name_or_role_or_for_a_grant_is_refused(wocbots, names):
    signing = wocbots("certs", "sign", write_request("shop.csr", new_key(), *names), "--role=client")
    assert getattr(names[-1], "value", names[-1]) in signing.error and 'the client "shop"' in signing.error
    assert issued(Path("certs")) == [] and not Path("certs/shop").exists()


def test_another_tools_request_is_signed_and_gives_only_its_key(wocbots):
    key = rsa.generate_private_key(65537, 2048)
    request = write_request("From the shop.pem", key, "shop.party.wocbots")
    assert "--name" in wocbots("certs", "sign", request, "--role=party").error
    assert wocbots("certs", "sign", request, "--role=party", "--name=shop", "--out=shop").ok
    Path("shop/key.pem").write_bytes(private_pem(key))
    certificate = x509.load_pem_x509_certificate(Path("shop/cert.pem").read_bytes())
    assert not certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert shake_hands("shop", "shop")


def test_a_weak_altered_or_mistaken_request_is_one_message(wocbots):
    def error_for(path):
        return wocbots("certs", "sign", path, "--role=party", "--name=shop").error

    weak = rsa.generate_private_key(65537, 1024), ec.generate_private_key(ec.SECP224R1())
    for key in (*weak, ed25519.Ed25519PrivateKey.generate()):
        assert "neither P-256 nor RSA" in error_for(write_request("shop.csr", key, "shop"))
    made = x509.load_pem_x509_csr(Path(write_request("shop.csr", new_key(), "bank")).read_bytes())
    altered = x509.load_der_x509_csr(made.public_bytes(Encoding.DER).replace(b"bank", b"shop"))
    Path("shop.csr").write_bytes(altered.public_bytes(Encoding.PEM))
    assert "was changed after it was made" in error_for("shop.csr")
    assert "is not a certificate request" in error_for("certs/ca.pem")
    assert "Can't read" in error_for("missing.csr")


def test_a_request_that_was_pasted_from_a_mail_is_read(wocbots):
    wocbots("certs", "request", "shop", "--dir=owner")
    text = f"Here it is:\n\n{Path('owner/shop/shop.csr').read_text()}\nRegards"
    Path("shop.csr").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert wocbots("certs", "sign", "shop.csr", "--role=party").ok


def test_strict_verifiers_take_signed_and_issued_bundles(wocbots, obtain):
    obtain("aggregator", "--role=service")
    wocbots("certs", "issue", "web", "--role=client", "--grant=outcomes")
    assert shake_hands("owner/aggregator", "certs/web")
    root, leaf = (
        x509.load_pem_x509_certificate(Path(each).read_bytes())
        for each in ("certs/ca.pem", "certs/web/cert.pem")
    )
    assert PolicyBuilder().store(Store([root])).build_client_verifier().verify(leaf, []).chain == [leaf, root]


def test_an_old_authority_signs_strict_bundles_that_work_beside_its_old_ones(obtain):
    old_authority(Path("certs"))
    old = old_bundle(Path("certs"), "bank", "party")
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(old, old)
    assert obtain("aggregator", "--role=service").ok
    assert shake_hands("owner/aggregator", "owner/aggregator")
    assert shake_hands("owner/aggregator", old, strict=False) and shake_hands(
        old, "owner/aggregator", strict=False
    )


@pytest.mark.skipif(not shutil.which("openssl"), reason="there is no openssl on PATH")
def test_a_serial_number_is_read_as_openssl_prints_it(obtain):
    obtain("bank", "--role=party")
    printed = subprocess.check_output(
        ["openssl", "x509", "-noout", "-serial", "-in", "certs/bank/cert.pem"], text=True
    )
    assert read_serial(printed) == load_bundle(Path("owner/bank")).identity.serial
    assert read_serial(":".join(["ab"] * 19)) == "00" + "AB" * 19
    for mistake in ("bank", "A" * 39, ""):
        with pytest.raises(InputError, match="not a certificate's serial number"):
            read_serial(mistake)


def test_a_bundle_passes_over_files_that_are_half_copied_expired_or_anothers(obtain, caplog):
    def serial_with(source, *names):
        for name in names:
            shutil.copy(f"{source}/{name}", "owner/bank")
        return bundle.identity.serial

    obtain("bank", "--role=party")
    obtain("shop", "--role=party")
    obtain("bank", "--role=party", "--replace", owner="new")
    bundle = load_bundle(Path("owner/bank"))
    first, second = bundle.identity.serial, load_bundle(Path("new/bank")).identity.serial
    old_authority(Path("foreign"))
    foreign = old_bundle(Path("foreign"), "bank", "party")
    assert serial_with(foreign, "cert.pem", "key.pem") == first
    late = old_bundle(Path("foreign"), "bank", "party", datetime.now(UTC) - timedelta(1))
    assert serial_with(late, "ca.pem", "cert.pem", "key.pem") == first
    assert serial_with("owner/shop", "ca.pem", "cert.pem", "key.pem") == first
    assert serial_with("new/bank", "cert.pem") == serial_with("new/bank") == first
    assert serial_with("new/bank", "key.pem") == second
    reasons = [each.reason for each in caplog.records if each.levelname == "WARNING"]
    causes = "not from its ca.pem", "expired on", "for shop.party.wocbots", "not for its key.pem"
    assert all(cause in reason for cause, reason in zip(causes, reasons, strict=True))


def test_one_command_makes_the_bundles_of_a_trial_on_one_machine(wocbots):
    for name in ("operator", "Bad Name"):
        assert name in wocbots("certs", "init", "--dir=trial", f"--party={name}").error
    assert wocbots("certs", "init", "--dir=trial", "--party=bureau", "--party=bank").ok
    hosts = {load_bundle(Path("trial", name)).identity.host for name in ("bureau", "bank", "operator")}
    assert hosts == {"bureau.party.wocbots", "bank.party.wocbots", "operator.operator.wocbots"}


def test_several_requests_are_signed_at_once(wocbots):
    assert all(wocbots("certs", "request", name).ok for name in "ab")
    signing = "certs", "sign", "certs/a/a.csr", "certs/b/b.csr", "--role=party"
    assert "one request" in wocbots(*signing, "--name=a").error
    assert wocbots(*signing).ok
    assert [load_bundle(Path("certs", name)).identity.name for name in "ab"] == ["a", "b"]
