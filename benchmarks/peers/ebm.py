"""InterpretML's EBM, which is so slow that its scores are kept, by version, in ebm_scores.json."""

import json
import warnings
from importlib.metadata import version
from pathlib import Path
from time import process_time

from benchmarks.harness.tables import Split, scores

CACHE = Path(__file__).with_name("ebm_scores.json")

warnings.filterwarnings("ignore", "Missing values detected")  # which its plots would not show


def ebm_scores(split: Split, afresh: bool = False) -> dict[str, float]:
    """With `fit seconds` too, if it was fitted in this run."""
    key = f"interpret-core {version('interpret-core')}, {split.table}, seed {split.seed}"
    if not afresh and (known := _cached().get(key)):
        return known
    from interpret.glassbox import ExplainableBoostingClassifier

    started = process_time()
    model = ExplainableBoostingClassifier(n_jobs=1).fit(split.train, split.train_labels)
    seconds = process_time() - started
    scored = scores(split.test_labels, model.predict_proba(split.test)[:, 1])
    CACHE.write_text(json.dumps(_cached() | {key: scored}, indent=1, sort_keys=True) + "\n")
    return scored | {"fit seconds": seconds}


def _cached() -> dict[str, dict[str, float]]:
    return json.loads(CACHE.read_text()) if CACHE.exists() else {}
