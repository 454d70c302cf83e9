"""FATE's SecureBoost, the best-known tool for learning from columns that several parties hold."""

import json
import os
import subprocess
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness.tables import Split

BLANK = -999_999  # below every number, so that a tree can split the blanks off


def secure_boost(python: Path, each: Split, trees: int, folder: Path) -> dict[str, float]:
    """Return the wall and processor seconds of matching and training, and the ROC AUC on the test rows.

    FATE's other defaults stand, among them trees of depth 3 and Paillier keys of 1,024 bits.
    """
    folder = Path(mkdtemp(dir=folder))
    for part, rows, labels in (
        ("train", each.train, each.train_labels),
        ("test", each.test, each.test_labels),
    ):
        codes = {name: rows[name].cat.codes for name in rows.select_dtypes("category")}
        numbers, ids = rows.assign(**codes).astype(float).fillna(BLANK), [f"{row:09}" for row in rows.index]
        for party, columns in enumerate(each.parties):
            own = numbers[columns].assign(id=ids, sample_id=ids, **({} if party else {"outcome": labels}))
            own.to_csv(folder / f"{part}-{party}.csv", index=False)
    parties = ["guest:0", *(f"host:{party}" for party in range(1, len(each.parties)))]
    script = Path(__file__).resolve().with_name("fate_parties.py")
    subprocess.run(
        [python, "-P", script, "--log_level=WARNING", f"--data_dir={folder / 'data'}", "--parties", *parties],
        env=os.environ | {"FOLDER": str(folder), "TREES": str(trees), "PYTHONWARNINGS": "ignore"},
        cwd=folder,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    said = pd.read_csv(folder / "scores.csv")
    return json.loads((folder / "cost.json").read_text()) | {
        "auc": float(roc_auc_score(said["label"], said["predict_score"]))
    }
