import pytest

from wocbots.launch.processes import Processes


@pytest.fixture
def refused_address(wocbots):
    """The arena refuses plain text off loopback, and its message shows which address it was given."""
    return lambda *flags: wocbots("serve", "arena", *flags).error.partition(", and ")[2].partition(" ")[0]


def test_a_flag_beats_the_environment_which_beats_the_file(refused_address, tmp_path, monkeypatch):
    (config := tmp_path / "arena.toml").write_text('listen = "0.0.0.0:1"\nlog-level = "error"\n')
    assert refused_address(f"--config={config}") == "0.0.0.0:1"
    monkeypatch.setenv("WOCBOTS_ARENA_CONFIG", str(config))
    assert refused_address() == "0.0.0.0:1"
    monkeypatch.setenv("WOCBOTS_ARENA_LISTEN", "0.0.0.0:2")
    assert (refused_address(), refused_address("--listen=0.0.0.0:3")) == ("0.0.0.0:2", "0.0.0.0:3")


def test_a_required_flag_can_come_from_the_file_and_a_misspelt_one_is_named(wocbots, tmp_path):
    (config := tmp_path / "agent.toml").write_text(
        'join = "127.0.0.1:9"\ncrowd = "none.crowd"\nname = "agent-01"\n'
    )
    assert "no crowd file at none.crowd" in wocbots("serve", "agent", f"--config={config}").error
    config.write_text('jion = "127.0.0.1:9"\n')
    assert 'Did you mean "join"?' in wocbots("serve", "agent", f"--config={config}").error


def test_child_processes_do_not_inherit_settings(monkeypatch):
    monkeypatch.setenv("WOCBOTS_CERTS", "nowhere")
    with Processes() as processes:
        assert processes.start(
            "arena", "serve", "arena", "--listen=127.0.0.1:0"
        ).address  # checked in plain text
