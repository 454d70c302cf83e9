"""What `wocbots spawn start --crowd` sends to the engine."""

import tarfile

import pytest

from tests.samples import loans
from wocbots.launch.container_spec import AgentFiles, ContainerSpec
from wocbots.party.hosted_agents import agents_from
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import FILES
from wocbots.store.at_rest import writing

ROWS = loans(300).assign(id=[f"person-{number}" for number in range(300)])


@pytest.fixture
def crowd(wocbots, tmp_path):
    ROWS.to_csv(tmp_path / "loans.csv", index=False)
    flags = "--id=id", "--target=default", "--agent=score", "--agent=income", "--epochs=1"
    assert wocbots("fit", tmp_path / "loans.csv", *flags, f"--out={tmp_path / 'loans.crowd'}").ok
    for name in FILES:
        (tmp_path / name).touch()
    return tmp_path / "loans.crowd"


def sent(crowd, *flags):
    """The file as the container gets it."""
    source = AgentFiles("--crowd", crowd)
    spec = ContainerSpec("agents", "wocbots", source, crowd.parent, Address("first.invalid", 1), None, flags)
    with spec.ready_to_send() as ready:
        for folder, archive in ready.archives():
            if folder == "/data":
                with tarfile.open(fileobj=archive) as tar:
                    (received := crowd.with_name("sent")).write_bytes(tar.extractfile(crowd.name).read())
    return received


def test_the_copy_has_the_chosen_agents_models_and_no_persons_id(crowd):
    whole = agents_from(crowd, ())
    assert agents_from(sent(crowd), ()).models.keys() == whole.models.keys()
    assert b"person-" in crowd.read_bytes() and b"person-" not in sent(crowd).read_bytes()
    first, _ = whole.agents
    assert [name for name, _ in agents_from(sent(crowd, "--name", first), ()).models] == [first]


def test_the_copy_has_no_label_of_a_training_row(crowd):
    assert b'"sample": {' in crowd.read_bytes() and b'"sample": {' not in sent(crowd).read_bytes()


def test_the_copy_has_what_is_only_in_the_log_and_does_not_change_with_the_trust(crowd):
    before = sent(crowd).read_bytes()
    with writing(crowd) as file:
        file.sql.connection.execute("PRAGMA journal_mode = WAL")
        with file.transaction():
            file.releases.promote(file.releases.add_reweighted(file.crowd(), "outcomes", "").version, "")
        assert sent(crowd).read_bytes() == before
        with file.transaction():
            file.sql.connection.execute("INSERT INTO models SELECT agent, 'newer', model, NULL FROM models")
        assert "newer" in {version for _, version in agents_from(sent(crowd), ()).models}
