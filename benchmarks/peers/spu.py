"""Private set intersection by SecretFlow's spu, with its fastest protocol, RR22."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp


def intersection_seconds(python: Path, ids: Sequence[str], held: Sequence[str], folder: Path) -> float:
    """Return the processor seconds in which both parties find which of the ids the second holds."""
    folder = Path(mkdtemp(dir=folder))
    for party, own in enumerate((ids, held)):
        (folder / f"{party}.csv").write_text("\n".join(["id", *own, ""]))
    script = Path(__file__).resolve().with_name("spu_parties.py")
    subprocess.run([python, "-P", script, folder], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    found = json.loads((folder / "cost.json").read_text())
    assert found["shared"] == len({*ids} & {*held})
    return found["processor"]
