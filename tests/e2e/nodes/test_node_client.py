"""examples/node, against a real aggregator over mutual TLS."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.samples import loans, trained
from wocbots import Client
from wocbots.launch.crowd import wait_until_joined
from wocbots.launch.processes import Processes

EXAMPLE = Path(__file__).parents[3] / "examples/node"


@pytest.mark.skipif(not shutil.which("npm"), reason="Node.js and npm are not on PATH")
def test_the_node_client_gets_the_python_clients_verdicts_and_errors(wocbots, tmp_path):
    def ask(rows):
        command = ["node", "predict.js", address, rows.to_json(orient="records"), tmp_path / "app"]
        return subprocess.run(command, cwd=EXAMPLE, capture_output=True, text=True)

    if not (EXAMPLE / "node_modules").exists():
        subprocess.run(["npm", "ci", "--silent", "--no-audit"], cwd=EXAMPLE, check=True)
    trained().save(crowd := tmp_path / "loans.crowd")
    assert wocbots("certs", "init", f"--dir={tmp_path}").ok
    for name, role in (("agents", "service"), ("app", "client")):
        assert wocbots("certs", "issue", name, f"--role={role}", f"--dir={tmp_path}").ok
    rows = loans(3, seed=1).drop(columns=["id", "default"])
    rows.loc[0, ["score", "noise"]] = None

    with Processes() as processes:
        serve = "serve", "aggregator", f"--crowd={crowd}", "--listen=127.0.0.1:0"
        address = processes.start("aggregator", *serve, f"--certs={tmp_path / 'aggregator'}").address
        serve = "serve", "agent", f"--crowd={crowd}", f"--join={address}"
        node = processes.start("agents", *serve, f"--certs={tmp_path / 'agents'}")
        with Client(address, certs=tmp_path / "app") as client:
            wait_until_joined(node, [agent.name for agent in client.status().members], client)
        verdicts = [json.loads(line) for line in ask(rows).stdout.splitlines()]
        refused = ask(rows.drop(columns="income"))
        with Client(address, certs=tmp_path / "app") as client:
            expected = client.predict(rows)

    assert [each["probability"] for each in verdicts] == pytest.approx(
        expected["probability"].tolist(), abs=1e-6
    )
    assert [each["prediction"] for each in verdicts] == expected["prediction"].tolist()
    assert [len(each["absent"]) for each in verdicts] == [1, 0, 0]
    assert (refused.returncode, '"income"' in refused.stderr) == (1, True)
