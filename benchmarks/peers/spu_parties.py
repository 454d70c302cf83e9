"""Two parties that intersect their ids with SecretFlow's spu. It runs in that peer's environment.

python spu_parties.py FOLDER

The folder has 0.csv and 1.csv. The parties are threads that talk through memory, and the result goes to cost.json.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from spu import libspu, psi


def intersect(folder: Path, party: int) -> int:
    parties = libspu.link.Desc()
    for name in "01":
        parties.add_party(name, f"thread-{name}")
    config = psi.PsiExecuteConfig(
        protocol_conf=psi.PsiProtocolConfig(protocol=psi.PsiProtocol.PROTOCOL_RR22),
        input_params=psi.InputParams(
            path=str(folder / f"{party}.csv"), selected_keys=["id"], keys_unique=True
        ),
        output_params=psi.OutputParams(path=str(folder / f"shared-{party}.csv"), disable_alignment=True),
    )
    return psi.psi_execute(config, libspu.link.create_mem(parties, party)).intersection_count


def main(folder: Path) -> None:
    started = time.process_time()
    with ThreadPoolExecutor(2) as threads:
        shared, _ = threads.map(intersect, [folder] * 2, range(2))
    (folder / "cost.json").write_text(
        json.dumps({"processor": time.process_time() - started, "shared": shared})
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
