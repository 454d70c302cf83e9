"""Start-up waits on health checks, whatever a service logs."""

import pytest

from wocbots.errors import InputError, StateError
from wocbots.launch.ports import reserve
from wocbots.launch.processes import Processes
from wocbots.rpc.address import Address


def test_a_silent_service_is_found_ready_and_its_port_is_not_given_out_again(wocbots):
    logged = []
    with Processes(lambda name, entry: logged.append(entry)) as processes:
        address = processes.start(
            "arena", "serve", "arena", "--listen=127.0.0.1:0", "--log-level=error"
        ).address
        assert wocbots("health", address).ok and not logged
        with pytest.raises(InputError, match="the port is in use"):
            reserve(Address.parse(address))


def test_a_service_that_cannot_start_gives_its_own_error(tmp_path):
    (path := tmp_path / "notes.txt").write_text("not a crowd")
    with Processes() as processes, pytest.raises(StateError, match=r"notes\.txt is not a crowd file"):
        _ = processes.start(
            "aggregator", "serve", "aggregator", f"--crowd={path}", "--listen=127.0.0.1:0"
        ).address


def test_a_process_that_was_given_no_port_has_no_address():
    with Processes() as processes, pytest.raises(StateError, match="given no --listen"):
        _ = processes.start("agent", "serve", "agent", "--help").address
