"""The protos still serve programs that were generated from the latest release's, whose image is `protos.binpb`."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.released.removals import CHANGELOG, ROOT, is_removed

IMAGE = Path(__file__).with_name("protos.binpb")
# A field or an enum value that goes must also be reserved, so that its number and name are never used again.
RESERVING = [
    f"{kind}_NO_DELETE_UNLESS_{part}_RESERVED"
    for kind in ("FIELD", "ENUM_VALUE")
    for part in ("NAME", "NUMBER")
]
CONFIG = json.dumps({"version": "v2", "breaking": {"use": ["FILE", *RESERVING]}})
PARTS = "FILE", "SERVICE", "RPC", "MESSAGE", "FIELD", "ONEOF", "ENUM", "ENUM_VALUE"
REMOVALS = {f"{part}_NO_DELETE" for part in PARTS}

pytestmark = pytest.mark.skipif(not shutil.which("buf"), reason="there is no buf on PATH")


def complaints(protos, changelog):
    """Return the breaking changes that buf finds, less the removals that the changelog names."""
    command = ["buf", "breaking", "--against", IMAGE, "--config", CONFIG, "--error-format=json"]
    result = subprocess.run(command, cwd=protos, capture_output=True, text=True)
    assert result.returncode in (0, 100), result.stderr  # 100 means that it found some
    found = []
    for change in map(json.loads, result.stdout.splitlines()):
        name = ".".join(reversed(re.findall(r'"([^"]+)"', change["message"])[-2:]))
        is_map_entry = change["type"] == "MESSAGE_NO_DELETE" and re.search(r"\.\w+Entry$", name)
        if change["type"] not in REMOVALS:
            found.append(change["message"])
        elif not (is_map_entry or is_removed(name, changelog)):  # a map's own field is reported too
            found.append(f'{change["message"]} Restore it, or put `{name}` under "Removed" in CHANGELOG.md.')
    return found


def test_the_protos_serve_released_programs():
    assert complaints(ROOT / "protos", CHANGELOG) == []


FIELD, RESERVED = r"  bool trained = 4;", 'reserved 4; reserved "trained";'


@pytest.mark.parametrize(
    ("old", "new", "named", "complaint"),
    [
        (FIELD, f"{FIELD} bool added = 99;", "", None),
        (FIELD, RESERVED, "HeldSeat.trained", None),
        (FIELD, RESERVED, "", "put `HeldSeat.trained` under"),
        (FIELD, RESERVED, "HeldSeat", "put `HeldSeat.trained` under"),
        (FIELD, "reserved 4;", "HeldSeat.trained", "without reserving the name"),
        (FIELD, 'reserved "trained";', "HeldSeat.trained", "without reserving the number"),
        (FIELD, "string trained = 4;", "HeldSeat.trained", "changed type"),
        (FIELD, "bool ready = 4;", "HeldSeat.trained", "changed name"),
        (FIELD, "bool trained = 4", "HeldSeat.trained", "syntax error"),
        (r"rpc ListSeats.*", "", "", 'RPC "ListSeats" on service "BotService" was deleted'),
        (r"rpc ListSeats.*", "", "BotService.ListSeats", None),
        (r"HeldSeat", "TakenSeat", "", 'message "HeldSeat" was deleted'),
    ],
)
def test_only_what_the_changelog_names_may_be_removed(old, new, named, complaint, tmp_path):
    proto = shutil.copytree(ROOT / "protos", tmp_path / "protos") / "wocbots/v1/bot.proto"
    text, changes = re.subn(old, new, proto.read_text())
    assert changes
    proto.write_text(text)
    found = "\n".join(complaints(tmp_path / "protos", f"{CHANGELOG}\n### Removed\n`{named or 'nothing'}`"))
    assert complaint in found if complaint else not found, found
