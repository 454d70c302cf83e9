"""The rows of each training, and each model's out-of-fold predictions on them. The caller holds the transaction."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from sqlite_utils import Database

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold, Run

_OPTIONAL_ARRAYS = ("times", "groups", "score_weights", "set_aside", "source_rows")


@dataclass(frozen=True)
class Blanked:
    """A training's rows as they are stored, with some ids, their fingerprints and their times left blank."""

    training: str
    ids: str
    arrays: bytes
    removed: set[str]


class TrainingRows:
    def __init__(self, database: Database) -> None:
        self._rows, self._opinions = database.table("training_rows"), database.table("evidence")
        self._database = database

    def are_kept_for(self, crowd: Crowd) -> bool:
        """A file of format 1 kept them for its latest agents only."""
        keys = {(row["agent"], row["version"]) for row in self._opinions.rows_where(select="agent, version")}
        return all((agent.name, agent.version) in keys for agent in crowd.agents)

    def read(self, crowd: Crowd, with_ids: bool = True) -> OutOfFold:
        query = (
            f"SELECT {'ids' if with_ids else 'json_array()'}, arrays FROM training_rows WHERE training = ?"
        )
        ids, packed = self._database.execute(query, [crowd.training]).fetchone()
        arrays = np.load(BytesIO(packed), allow_pickle=False)
        query = "SELECT rehearsal, final FROM evidence WHERE agent = ? AND version = ?"
        said = [
            self._database.execute(query, [agent.name, agent.version]).fetchone() for agent in crowd.agents
        ]
        holdout, final = (
            Run(
                folds,
                np.stack([np.frombuffer(each[place], "<f4").reshape(-1, len(folds)) for each in said], 1),
            )
            for place, folds in enumerate((arrays["rehearsal"], arrays["final"]))
        )
        return OutOfFold(
            tuple(json.loads(ids)),
            arrays["fingerprints"],
            arrays["labels"],
            arrays["weights"],
            holdout,
            final,
            **{name: arrays[name] for name in _OPTIONAL_ARRAYS if name in arrays},
            ignores_labels=bool(arrays.get("ignores_labels", False)),
        )

    def write(self, crowd: Crowd, rows: OutOfFold) -> None:
        """Whatever is there already stays as it is."""
        runs = {"rehearsal": rows.holdout, "final": rows.final}
        if not self._rows.count_where("training = ?", [crowd.training]):
            packed = BytesIO()
            np.savez(
                packed,
                fingerprints=rows.fingerprints,
                labels=rows.labels,
                weights=rows.weights,
                rehearsal=rows.holdout.folds,
                final=rows.final.folds,
                ignores_labels=rows.ignores_labels,
                **{name: each for name in _OPTIONAL_ARRAYS if (each := getattr(rows, name)) is not None},
            )
            self._rows.insert(
                {"training": crowd.training, "ids": json.dumps(rows.ids), "arrays": packed.getvalue()}
            )
        for place, agent in enumerate(crowd.agents):
            said = {name: run.opinions[:, place].astype("<f4").tobytes() for name, run in runs.items()}
            self._opinions.insert({"agent": agent.name, "version": agent.version, **said}, ignore=True)

    def trainings(self) -> list[str]:
        return [row["training"] for row in self._rows.rows_where(select="training")]

    def blanked(self, training: str, unwanted: Collection[str]) -> Blanked | None:
        """The rows keep their places, since each agent's predictions are in that order. No party holds a blank id."""
        row = self._rows.get(training)
        if not (removed := set(unwanted).intersection(ids := json.loads(row["ids"]))):
            return None
        arrays, packed = dict(np.load(BytesIO(row["arrays"]), allow_pickle=False)), BytesIO()
        arrays["fingerprints"][gone := [each in removed for each in ids]] = 0
        if "times" in arrays:
            arrays["times"][gone] = np.nan
        np.savez(packed, **arrays)
        rest = ["" if each in removed else each for each in ids]
        return Blanked(training, json.dumps(rest), packed.getvalue(), removed)

    def replace(self, rows: Blanked) -> None:
        update = "UPDATE training_rows SET ids = ?, arrays = ? WHERE training = ?"
        self._database.execute(update, [rows.ids, rows.arrays, rows.training])
