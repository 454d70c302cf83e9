"""A client in a process of its own, which asks about one id again and again, and prints when and for how long.

python -m benchmarks.harness.prober ADDRESS CERTS ID
"""

import sys
from time import monotonic, sleep

import pandas as pd

from wocbots import Client

PAUSE_SECONDS = 0.02


def main(address: str, certs: str, row_id: str) -> None:
    row = pd.DataFrame({"id": [row_id]})
    with Client(address, certs=certs, timeout=600) as client:
        while True:
            started = monotonic()
            absent = client.predict(row)["absent"].iloc[0]
            print(started, monotonic(), flush=True)
            assert not absent, absent
            sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
