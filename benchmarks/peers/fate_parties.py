"""Four parties that train FATE's SecureBoost. It runs in the peers' environment, and fate.py starts it.

The folder that FOLDER names has each party's rows. The guest, party 0, holds the labels and writes the results there.
"""

import contextlib
import json
import os
import time
from pathlib import Path

import pandas as pd
import psutil
from fate.arch.dataframe import PandasReader
from fate.arch.launchers.multiprocess_launcher import launch
from fate.arch.protocol.psi import psi_run
from fate.ml.ensemble.algo.secureboost.hetero.guest import HeteroSecureBoostGuest
from fate.ml.ensemble.algo.secureboost.hetero.host import HeteroSecureBoostHost


def processor_seconds() -> float:
    """Return what all the parties' processes have used so far."""
    used = 0.0
    for process in psutil.Process().parent().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            used += sum(process.cpu_times()[:4])
    return used


def run(context) -> None:
    folder, party = Path(os.environ["FOLDER"]), int(context.local.party[1])
    reader = PandasReader(
        sample_id_name="sample_id", match_id_name="id", label_name=None if party else "outcome", partition=2
    )
    train, test = (
        reader.to_frame(
            context, pd.read_csv(folder / f"{part}-{party}.csv", dtype={"id": str, "sample_id": str})
        )
        for part in ("train", "test")
    )
    model = (HeteroSecureBoostHost if party else HeteroSecureBoostGuest)(num_trees=int(os.environ["TREES"]))
    started, used = time.perf_counter(), processor_seconds()
    model.fit(context.sub_ctx("fit"), psi_run(context.sub_ctx("match"), train))
    cost = {"wall": time.perf_counter() - started, "processor": processor_seconds() - used}
    said = model.predict(context.sub_ctx("predict"), psi_run(context.sub_ctx("match_new"), test))
    if not party:
        said.as_pd_df()[["label", "predict_score"]].to_csv(folder / "scores.csv", index=False)
        (folder / "cost.json").write_text(json.dumps(cost))


if __name__ == "__main__":
    launch(run)
