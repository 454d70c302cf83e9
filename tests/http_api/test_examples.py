"""The client in examples/http runs, and the API does what its description says."""

import json
import os
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from tests.docs.manual import ROOT
from wocbots.aggregator.aggregator import Aggregator
from wocbots.errors import StorageError

EXAMPLE = ROOT / "examples/http"
# No description can list a crowd's columns, so a valid body may get 422. A 400 for it would still be a finding.
SCHEMATHESIS = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "404", "422"]
"""


def run(command, token, **options):
    environment = os.environ | {"WOCBOTS_TOKEN": token, "no_proxy": "127.0.0.1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


@pytest.mark.skipif(not shutil.which("npm"), reason="Node.js and npm are not on PATH")
def test_the_typescript_example_gets_verdicts_and_errors_and_its_retry_decides_nothing_twice(
    fronts, tmp_path, monkeypatch
):
    async def lose_the_first_answer(self, request, caller):
        rounds = await predict(self, request, caller)
        monkeypatch.undo()
        raise StorageError(f"{len(rounds)} answer was lost.")

    def ask(token):
        return run(["node", tmp_path / "predict.js", fronts.url, json.dumps(rows)], token)

    if not (EXAMPLE / "node_modules").exists():
        subprocess.run(["npm", "ci", "--silent", "--no-audit"], cwd=EXAMPLE, check=True)
    subprocess.run(["node_modules/.bin/tsc", "--outDir", tmp_path], cwd=EXAMPLE, check=True)
    shutil.copy(EXAMPLE / "package.json", tmp_path)
    rows, before, predict = (
        [{"customer": "000007"}, {"customer": "000295"}],
        fronts.decisions(),
        Aggregator.predict,
    )
    monkeypatch.setattr(Aggregator, "predict", lose_the_first_answer)

    verdicts = [json.loads(line) for line in ask(fronts.token("web", "client")).stdout.splitlines()]
    assert Aggregator.predict is predict and fronts.decisions() == before + 2
    expected = fronts.call("/v1/predict", {"rows": rows, "what_if": True}).json()["verdicts"]
    assert [each | {"decision": 0} for each in verdicts] == expected
    refused = ask(fronts.token("web", "client", days=-1))
    assert refused.returncode == 1 and refused.stderr.startswith('The token of "web" expired on')


def test_schemathesis_finds_nothing(fronts, tmp_path, monkeypatch):
    from schemathesis.cli import schemathesis  # slow to import

    fronts.call("/v1/predict", {"rows": [{"customer": "000001"}]})  # so that there is a decision 1
    monkeypatch.chdir(tmp_path)
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS)
    flags = "--checks=all --seed=1 --max-examples=20 --generation-database=none"
    result = CliRunner().invoke(
        schemathesis,
        [
            "run",
            f"{fronts.url}/openapi.json",
            f"--header=Authorization: Bearer {fronts.token()}",
            *flags.split(),
        ],
    )
    assert result.exit_code == 0 and "Tested: 6" in result.output, result.output
