"""`wocbots demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from wocbots_cli.output import note

if TYPE_CHECKING:
    import pandas as pd


TARGET = "diagnosis"
AGENTS_EXPLAINED = 6


def demo(agents: Annotated[int, Option(min=1, max=64, metavar="N", help="How many agents.")] = 10) -> None:
    """Train a crowd on scikit-learn's breast-cancer table, serve it, and ask it about held-out rows.

    \b
    Example:
      wocbots demo
    """
    from wocbots import Client, CrowdClassifier
    from wocbots.launch.crowd import start_crowd
    from wocbots.launch.processes import Processes
    from wocbots.reports.terminal import explanation_text, table
    from wocbots.training.scores import score

    training, held_out = _split_tumours()
    X, y = training.drop(columns=TARGET), training[TARGET]
    note(f"Training {agents} agents, each on a few columns of {len(training)} tumours...")
    with TemporaryDirectory() as folder, Processes() as processes:
        path = Path(folder, "cancer.crowd")
        CrowdClassifier(agents, random_state=0).fit(X, y).save(path)
        note("Starting the arena, the aggregator and a process for each agent...")
        address = start_crowd(processes, path, port=0).address
        note(f"Asking grpc://{address} about {len(held_out)} tumours that it has not seen...")
        with Client(address) as client:
            probability = client.predict(held_out)["probability"].to_numpy()
            explanation = client.explain(held_out.iloc[:1])
    malignant = (held_out[TARGET] == "malignant").to_numpy()
    mlp = _mlp().fit(X, y).predict_proba(held_out[X.columns])[:, 1]
    models = {f"crowd of {agents}, over gRPC": probability, "one MLP on all columns": mlp}
    scores = {name: score(each, malignant, 0.5) for name, each in models.items()}
    rows = [(name, f"{each.accuracy:.3f}", f"{each.roc_auc:.3f}") for name, each in scores.items()]
    print(f"\n{table(('', 'accuracy', 'ROC AUC'), rows, numbers=(1, 2))}\n")
    print(f"Why the first of them, which is {held_out[TARGET].iloc[0]}, got its verdict:\n")
    print(explanation_text(explanation, AGENTS_EXPLAINED))
    note("", f"All {len(processes.children)} processes have stopped.")


def _split_tumours() -> "list[pd.DataFrame]":
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    cancer = load_breast_cancer(as_frame=True)
    frame = cancer.data.assign(**{TARGET: cancer.target_names[cancer.target]})
    return train_test_split(frame, test_size=0.25, stratify=frame[TARGET], random_state=0)


def _mlp() -> Any:
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), MLPClassifier(max_iter=1000, random_state=0))
