"""The rows of each training, and each model's out-of-fold predictions on them."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from io import BytesIO

import numpy as np

from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold, Run
from wocbots.store.crowd.table import Table

_OPTIONAL_ARRAYS = ("times", "groups", "score_weights", "set_aside", "source_rows", "exposures", "persons")


@dataclass(frozen=True)
class Blanked:
    """A training's rows as they are stored, with some ids, their fingerprints and their times left blank."""

    training: str
    ids: str
    arrays: bytes
    removed: set[str]


class TrainingRows(Table):
    def are_kept_for(self, crowd: Crowd) -> bool:
        """Say whether the rows are stored. A file of format 1 kept them for its latest agents only."""
        keys = set(self._sql.rows("SELECT agent, version FROM evidence"))
        return all((agent.name, agent.version) in keys for agent in crowd.agents)

    def read(self, crowd: Crowd, with_ids: bool = True) -> OutOfFold:
        column = "ids" if with_ids else "'[]'"
        query = f"SELECT {column}, arrays FROM training_rows WHERE training = :training"
        ids, packed = self._sql.row(query, training=crowd.training)
        arrays = np.load(BytesIO(packed), allow_pickle=False)
        query = "SELECT rehearsal, final FROM evidence WHERE agent = :agent AND version = :version"
        said = [self._sql.row(query, agent=agent.name, version=agent.version) for agent in crowd.agents]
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
        """Store the rows and each agent's predictions. Whatever is there already stays as it is."""
        if crowd.training not in self.trainings():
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
            self._sql.insert(
                "training_rows", training=crowd.training, ids=json.dumps(rows.ids), arrays=packed.getvalue()
            )
        for place, agent in enumerate(crowd.agents):
            said = (run.opinions[:, place].astype("<f4").tobytes() for run in (rows.holdout, rows.final))
            columns = "agent", "version", "rehearsal", "final"
            self._sql.insert_many("evidence", columns, [(agent.name, agent.version, *said)], "ignore")

    def trainings(self) -> list[str]:
        return self._sql.column("SELECT training FROM training_rows")

    def having(self, ids: Collection[str]) -> set[str]:
        """Return the trainings among whose rows any of these ids is."""
        stored, wanted = self._sql.stream("SELECT training, ids FROM training_rows"), set(ids)
        return {training for training, text in stored if not wanted.isdisjoint(json.loads(text))}

    def blanked(self, training: str, unwanted: Collection[str]) -> Blanked | None:
        """Return a training's rows with these ids blank, or None if it has none of them.

        The rows keep their places, since each agent's predictions are in that order. No party holds a blank id.
        """
        query = "SELECT ids, arrays FROM training_rows WHERE training = :training"
        stored_ids, stored_arrays = self._sql.row(query, training=training)
        if not (removed := set(unwanted).intersection(ids := json.loads(stored_ids))):
            return None
        arrays, packed = dict(np.load(BytesIO(stored_arrays), allow_pickle=False)), BytesIO()
        arrays["fingerprints"][gone := [each in removed for each in ids]] = 0
        if "times" in arrays:
            arrays["times"][gone] = np.nan
        if "persons" in arrays:
            arrays["persons"][gone] = 0
        np.savez(packed, **arrays)
        rest = ["" if each in removed else each for each in ids]
        return Blanked(training, json.dumps(rest), packed.getvalue(), removed)

    def replace(self, rows: Blanked) -> None:
        self._sql.put("training_rows", training=rows.training, ids=rows.ids, arrays=rows.arrays)
