"""Whether a new copy of a party's table has shrunk by more than this party's copies usually do."""

from dataclasses import dataclass, replace

import numpy as np

from wocbots.party.data.row_index import RowIndex

FEWEST_LOST = 10
# The share of its ids or rows that any copy may lose, whatever is usual:
AT_THE_END = 0.05  # if they are the table's last rows
ANYWHERE = 0.1
AT_FIRST = 0.25  # until there have been enough refreshes to show what is usual
SINCE_TRAINING = 1 / 3
ENOUGH_REFRESHES, REFRESHES_KEPT = 6, 24


@dataclass(frozen=True)
class Sizes:
    """The sizes of the copies that a trained party has accepted."""

    trained: int = 0  # ids at the latest training, or at a later change that the owner accepted
    recent: tuple[tuple[int, int], ...] = ()  # ids and rows, oldest first
    endorsed: tuple[int, ...] = ()  # the latest values of `trained`

    def then(self, index: RowIndex) -> "Sizes":
        """Return the sizes with one more copy."""
        return replace(self, recent=(*self.recent[-REFRESHES_KEPT:], index.counts()))

    def based_on(self, index: RowIndex) -> "Sizes":
        """Return the sizes, with later copies held to this copy's number of ids."""
        ids, sizes = index.counts()[0], self if self.recent else self.then(index)
        return replace(sizes, trained=ids, endorsed=(*self.endorsed[-REFRESHES_KEPT:], ids))

    @property
    def usual_loss(self) -> float:
        """Return the second largest share that a recent refresh lost for good, since one purge makes no habit.

        What the next copy brought back was a short export, and must not raise the limit, unless the owner accepted it.
        """
        sizes = np.array([*self.recent, *self.recent[-1:]]).reshape(-1, 2)
        before, copies, after = sizes[:-2], sizes[1:-1], sizes[2:]
        lasting = np.where(np.isin(copies[:, :1], self.endorsed), copies, np.maximum(copies, after))
        losses = (1 - lasting / np.maximum(before, 1)).max(axis=1)
        return float(sorted([0, 0, *losses])[-2])

    def shrinkage(self, last: RowIndex, new: RowIndex) -> str:
        """Return a sentence for the owner if the new copy has lost too much."""
        usual = 1 - (1 - self.usual_loss) ** 2  # two usual losses in one
        is_cut = _ends_early(last, new)
        least = AT_THE_END if is_cut else ANYWHERE if len(self.recent) > ENOUGH_REFRESHES else AT_FIRST
        counts = new.counts()
        for noun, before, after in zip(("ids", "rows"), last.counts(), counts, strict=True):
            if _loses(before, after, max(least, usual)):
                cut = " Its last rows are gone, as if the export had stopped early." if is_cut else ""
                return f"It has {after:,} {noun}, and had {before:,}.{cut}"
        if _loses(self.trained, counts[0], max(SINCE_TRAINING, usual)):
            return f"It has {counts[0]:,} ids, and had {self.trained:,} when it was last trained or accepted."
        return ""


def _loses(before: int, after: int, share: float) -> bool:
    return before - after >= FEWEST_LOST and before - after > share * before


def _ends_early(last: RowIndex, new: RowIndex) -> bool:
    """Return whether the new copy has most of the last one's first rows, and none of its final rows."""
    if not len(rows := last.past_rows()):
        return False
    count = max(FEWEST_LOST, int(AT_THE_END * len(rows)))
    has_first, has_final = (new.same_rows(last, some) >= 0 for some in (rows[:count], rows[-count:]))
    return bool(has_first.mean() > 0.5 and not has_final.any())
