"""Whether a party's data has drifted for a model that is not its newest, such as another question's."""

from wocbots.party.data.refresh_checks import Reference, Trainings, drift
from wocbots.party.data.snapshot import Snapshot

TRAININGS_KEPT = 10  # beside those that are live; an older model is judged as the oldest of these is


class TrainingDrift:
    """Each model's drift. A model is compared with a copy only once, and only if it is asked."""

    def __init__(self, trainings: Trainings) -> None:
        self.trainings = trainings
        self.live: set[str] = set()  # the versions that live releases use
        self._found: dict[str, tuple[str, bool]] = {}  # by version: a copy's id, and whether it had drifted

    def add(self, version: str, reference: Reference, before: Reference) -> None:
        """Add a version's reference. The one from `before` serves for models that an earlier wocbots trained."""
        earlier = self.trainings or ({"": before} if before else {})
        known = {**earlier, version: reference}
        kept = {*list(known)[-TRAININGS_KEPT:], *self.live}
        self.trainings = {each: was for each, was in known.items() if each in kept}

    def of_live_models(self) -> Reference:
        """Return a reference for each column that a live model reads."""
        live = (reference for version, reference in self.trainings.items() if version in self.live)
        return {column: was for reference in live for column, was in reference.items()}

    def is_newest(self, version: str) -> bool:
        return version == next(reversed(list(self.trainings)), version)

    def is_known(self, version: str, snapshot: Snapshot) -> bool:
        return version in self._found and self._found[version][0] == snapshot.copy_id

    def has_drifted(self, version: str, snapshot: Snapshot) -> bool:
        if not self.is_known(version, snapshot):
            reference = self.trainings.get(version, next(iter(self.trainings.values())))
            read = {column: was for column, was in reference.items() if column in snapshot.cells}
            self._found[version] = snapshot.copy_id, bool(drift(read, snapshot))
        return self._found[version][1]
