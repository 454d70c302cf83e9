"""Fill the compose file's volumes, before any service starts.

A volume at /bundles/ROLE/NAME keeps a key of its own, and gets a new certificate for it at every run.
Services take that as they run, so `docker compose run --rm prepare` renews them all with no restart.
One at /bundles/ROLE/NAME.ANYTHING is another bundle for the same name.
An empty volume at /examples/NAME gets the example's files for that name.
"""

import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from wocbots.access import Identity
from wocbots.launch.certificate_requests import make_request
from wocbots.launch.certificates import make_authority, sign

GOOD_FOR = timedelta(days=365)
USER = 10001  # the image's


def renew_bundles(authority: Path, bundles: Path) -> None:
    if not (authority / "ca.key").exists():
        make_authority(authority)
    for folder in bundles.glob("*/*"):
        identity, expires = Identity(folder.stem, folder.parent.name), datetime.now(UTC) + GOOD_FOR
        sign(authority, make_request(identity.name, folder), identity, folder, expires, replace=True)
        hand_over(folder)


def write_examples() -> None:
    empty = [folder for folder in Path("/examples").glob("*") if not any(folder.iterdir())]
    if not empty:
        return
    from wocbots_cli.examples.party_files import make_files  # which loads pandas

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
    renew_bundles(Path("/authority"), Path("/bundles"))
    write_examples()
