"""Fill the compose file's volumes, before any service starts.

A volume at /bundles/ROLE/NAME gets a new bundle for that name, so every start renews every certificate.
One at /bundles/ROLE/NAME.ANYTHING gets another for the same name, with a key of its own.
An empty volume at /examples/NAME gets the example's files for that name.
"""

import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from wocbots.launch.certificates import issue, make_authority
from wocbots.rpc.identity import Identity

AUTHORITY = Path("/authority")
GOOD_FOR = timedelta(days=365)
USER = 10001  # the image's


def issue_bundles() -> None:
    if not (AUTHORITY / "ca.key").exists():
        make_authority(AUTHORITY)
    for folder in Path("/bundles").glob("*/*"):
        issue(AUTHORITY, Identity(folder.stem, folder.parent.name), folder, datetime.now(UTC) + GOOD_FOR)
        hand_over(folder)


def write_examples() -> None:
    empty = [folder for folder in Path("/examples").glob("*") if not any(folder.iterdir())]
    if not empty:
        return
    from make_files import make_files

    with TemporaryDirectory() as made:
        make_files(Path(made))
        for folder in empty:
            for name in ("labels", "applicants", "outcomes") if folder.name == "labels" else (folder.name,):
                shutil.copy(Path(made, f"{name}.csv"), folder)
            hand_over(folder)


def hand_over(folder: Path) -> None:
    for path in (folder, *folder.iterdir()):
        os.chown(path, USER, USER)


if __name__ == "__main__":
    issue_bundles()
    write_examples()
