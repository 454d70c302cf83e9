"""The check in `make lint` that the protos still serve programs which were generated from the release's."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIELD = r"  bool trained = 4;"

pytestmark = pytest.mark.skipif(not shutil.which("buf"), reason="there is no buf on PATH")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (FIELD, 'reserved 4; reserved "trained";', None),
        (FIELD, f"{FIELD} bool added = 99;", None),
        (FIELD, "", "without reserving"),
        (FIELD, "reserved 4;", "without reserving the name"),
        (FIELD, 'reserved "trained";', "without reserving the number"),
        (FIELD, "string trained = 4;", "changed type"),
        (FIELD, "bool ready = 4;", "changed name"),
        (r"rpc ListSeats.*", "", 'RPC "ListSeats" on service "BotService" was deleted'),
        (r"HeldSeat", "TakenSeat", 'message "HeldSeat" was deleted'),
    ],
)
def test_only_what_is_reserved_may_be_removed(old, new, complaint, tmp_path):
    proto = shutil.copytree(ROOT / "protos", tmp_path / "protos") / "wocbots/v1/bot.proto"
    text, changes = re.subn(old, new, proto.read_text())
    assert changes
    proto.write_text(text)
    command = ["buf", "breaking", "protos", "--against", ROOT / "tests/released/protos.binpb"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert bool(result.returncode) == bool(complaint), result.stdout + result.stderr
    assert (complaint or "") in result.stdout
