"""Write the files of examples/parties, with the personal columns that a shop's real export might have.

python examples/partner/make_files.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from wocbots_cli.examples.party_files import make_files

LABELLED = 2000

if __name__ == "__main__":
    make_files(folder := Path(sys.argv[1] if len(sys.argv) > 1 else "."))
    shop, random = pd.read_csv(folder / "shop.csv", dtype=str), np.random.default_rng(0)
    names = [f"{first} {last}" for first in ("Ada", "Ben", "Chen") for last in ("Okafor", "Patel", "Quinn")]
    shop.insert(1, "Name", random.choice(names, len(shop)))
    shop.insert(2, "postcode", random.choice(["N1", "N7", "SE5", "W9"], len(shop)))
    shop.assign(voucher=None).to_csv(folder / "shop.csv", index=False)
    pd.read_csv(folder / "labels.csv", dtype=str)[:LABELLED].to_csv(folder / "labels.csv", index=False)
