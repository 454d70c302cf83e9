"""Environments for the peers whose requirements clash with ours. Each is made at first use, inside our own."""

import subprocess
import sys
from pathlib import Path

# Each list is installed in turn, since FATE needs an older setuptools than torch asks for.
REQUIREMENTS = {
    "fate": [["pyfate==2.2.0", "torch==2.13.0", "pandas<2.2", "psutil"], ["setuptools<70"]],
    "spu": [["spu==0.9.5"]],
}


def python_for(peer: str) -> Path | None:
    """Return the interpreter that has this peer, or None if it can't be installed here."""
    folder = Path(sys.prefix, "peers", peer)
    python, installed = folder / "bin" / "python", folder / ".installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for each in REQUIREMENTS[peer]:
            if subprocess.run([python, "-m", "pip", "install", "--quiet", *each]).returncode:
                return None
        installed.touch()
    return python
