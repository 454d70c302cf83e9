"""A party's side of blind matching: a tag for each id in its file, kept up as the file and the key change."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import compress
from threading import Lock
from time import monotonic

import numpy as np

from wocbots.calls.matching import TagList
from wocbots.data.arrays import Ints
from wocbots.data.ids.near_misses import is_sampled, loosely
from wocbots.errors import StateError, StorageError
from wocbots.party.asked_log import AskedLog
from wocbots.party.data.file import PartyFile
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.rounds import compute
from wocbots.privacy import oprf
from wocbots.store.location import Location
from wocbots.store.party.store import PartyStore

log = logging.getLogger(__name__)

IDS_A_COMMIT = 10_000  # so that a node which is stopped halfway keeps its work
LOOSE_TAGS = 20_000  # about the most that are worked out for a hint
WAIT_SECONDS = 0.8  # from the start of an update; a longer one goes on beside the rounds
BLINDED_BYTES_WORTH_A_THREAD = 1000
UNTAGGED = "it has yet to tag its newest ids, which count as missing meanwhile"


@dataclass(frozen=True)
class Edition:
    """The tags of one set of ids under one key. They are sorted, so that their order says nothing of the file's."""

    number: int
    key: oprf.Key
    tags: Ints


class Tagger:
    """Answers the `MatchingCalls`. It begins when tags are first asked for, which for an in-house party is never."""

    def __init__(self, file: PartyFile, state: Location, asked: AskedLog) -> None:
        self._file = file
        self._asked = asked
        self._store = PartyStore(state)  # its own, so that its long writes delay no other
        self._edition: Edition | None = None
        self._tagged: tuple[Snapshot, int] | None = None  # with the number of the key
        self._other_tags: tuple[bytes, Ints, Ints] = b"", np.empty(0, np.int64), np.empty(0, np.int64)
        self._progress = 0, 0
        self._failure = ""
        self._is_listed = False  # as it never is for an in-house party
        self._lock, self._worker, self._closed = Lock(), ThreadPoolExecutor(1), False
        self._update: Future[None] | None = None
        self._busy_since = 0.0
        if self._store.newest_key():
            self._start_update().result()

    @property
    def trouble(self) -> str:
        done, total = self._progress
        tagging = f"it has tagged {done:,} of {total:,} new ids" if self._is_slow() and total else ""
        return self._failure or tagging

    @property
    def note(self) -> str:
        """Return a note for verdicts, while they are matched by the tags of an earlier copy of the table."""
        is_behind = self._is_listed and self._tagged and self._tagged[0] is not self._file.snapshot
        return UNTAGGED if is_behind and (self._failure or self._is_slow()) else ""

    def poll(self) -> int:
        """Look for a new file or key, without waiting. Return the number of the edition that is ready."""
        if self._update:
            self._start_update()
        return self._edition.number if self._edition else 0

    def may_block(self) -> bool:
        return not self._tagged or self._file.is_changing() or self._tagged[0] is not self._file.snapshot

    async def list_tags(self, loose: bool = False) -> TagList:
        return await asyncio.to_thread(self._list_tags, loose)

    async def look_up(self, public_key: bytes, blinded: bytes) -> tuple[int, Sequence[bytes]]:
        slow = len(blinded) >= BLINDED_BYTES_WORTH_A_THREAD or self._asked.has_cap or self.may_block()
        return await compute(lambda: self._look_up(public_key, blinded), slow)

    def list_tags_of(self, texts: Sequence[str]) -> TagList:
        """Return the tags of other texts than the ids, under the same key. It waits for the ids to be tagged.

        The tags are remembered until the next call, which works out only those of new texts.
        """
        self._start_update().result()
        if not (edition := self._edition):
            raise StateError(self._failure or "it is stopping")
        key, (earlier_key, earlier_hashes, earlier_tags) = edition.key, self._other_tags
        hashes, tags = np.fromiter(map(hash, texts), np.int64, len(texts)), np.empty(len(texts), np.int64)
        is_new = np.ones(len(texts), bool)
        if earlier_key == key.public:
            _, known, places = np.intersect1d(hashes, earlier_hashes, return_indices=True)
            tags[known], is_new[known] = earlier_tags[places], False
        tags[is_new] = key.tags(oprf.inputs_of(compress(texts, is_new)))
        self._other_tags = key.public, hashes, tags
        return TagList(edition.number, key.public, np.sort(tags))

    def close(self) -> None:
        self._closed = True
        self._worker.shutdown(cancel_futures=True)
        self._store.close()

    def _list_tags(self, loose: bool) -> TagList:
        self._is_listed = True
        self._newest()
        backlog = self._backlog()  # before the edition is read, since an update may end in between
        if not (edition := self._edition):
            return TagList(0, b"", np.empty(0, np.int64), 1, *backlog)
        tags, one_in = _loose_tags(edition.key, self._file.snapshot.ids) if loose else (edition.tags, 1)
        return TagList(edition.number, edition.key.public, tags, one_in, *backlog)

    def _look_up(self, public_key: bytes, blinded: bytes) -> tuple[int, Sequence[bytes]]:
        edition = self._newest()
        if not edition or edition.key.public != public_key:
            return edition.number if edition else 0, ()
        self._asked.count_look_ups(oprf.count_ids(blinded))
        return edition.number, edition.key.evaluate(blinded)

    def _is_slow(self) -> bool:
        return bool(self._busy_since) and monotonic() - self._busy_since > WAIT_SECONDS

    def _backlog(self) -> tuple[int, int]:
        """Return how many of the newest copy's ids it has tagged, and of how many. Both are 0 once it is done."""
        if not self.may_block():
            return 0, 0
        if self._failure:
            raise StateError(self._failure)
        done, total = self._progress
        return done, total or len(self._file.snapshot.ids)

    def _newest(self) -> Edition | None:
        if self.may_block():
            deadline = (self._busy_since or monotonic()) + WAIT_SECONDS
            wait([self._start_update()], max(deadline - monotonic(), 0))
        if self._failure and not self._edition:
            raise StateError(self._failure)
        return self._edition

    def _start_update(self) -> Future[None]:
        """Start an update. One that has begun may have missed the latest change, so another follows it."""
        with self._lock:
            if not self._update or self._update.running() or self._update.done():
                self._update = self._worker.submit(self._try_to_update)
            return self._update

    def _try_to_update(self) -> None:
        self._busy_since = monotonic()
        try:
            self._publish(self._file.current())
        except StorageError as error:
            if not self._failure:
                log.error("ids not tagged", extra={"reason": str(error)})
            self._failure = "it can't store the tags of its ids; see its log"
        else:
            self._failure = ""
        finally:
            self._busy_since, self._progress = 0, (0, 0)

    def _publish(self, snapshot: Snapshot) -> None:
        number, seed = self._store.key_or_new(oprf.new_seed())
        if self._tagged == (snapshot, number):
            return
        key, last = oprf.Key(seed), self._edition
        tags = self._tags_of(snapshot.ids, number, key)
        if not (self._closed or (last and last.key.public == key.public and np.array_equal(last.tags, tags))):
            self._edition = Edition(last.number + 1 if last else 1, key, tags)
        self._tagged = snapshot, number

    def _tags_of(self, ids: Collection[str], number: int, key: oprf.Key) -> Ints:
        """Return the ids' tags, working out only the new ones. An id that has left the file leaves the store too."""
        tags = self._store.tags(number)
        self._store.erase_tags(gone := [each for each in tags if each not in ids])
        for each in gone:
            del tags[each]
        new = sorted(each for each in ids if each not in tags)
        for start in range(0, len(new), IDS_A_COMMIT):
            if self._closed:
                break
            self._progress, part = (start, len(new)), new[start : start + IDS_A_COMMIT]
            tagged = list(zip(part, key.tags(oprf.inputs_of(part)).tolist(), strict=True))
            self._store.add_tags(number, tagged)
            tags.update(tagged)
        log.info("ids tagged", extra={"ids": len(tags), "new": len(new), "key": number})
        return np.sort(np.fromiter(tags.values(), np.int64, len(tags)))


def _loose_tags(key: oprf.Key, ids: Collection[str]) -> tuple[Ints, int]:
    """Return the tags of the loose spellings that differ from the ids, or of one in so many of them."""
    spellings = {loose for each in ids if (loose := loosely(each)) != each}
    one_in = 1 + len(spellings) // LOOSE_TAGS
    return np.sort(key.tags(oprf.inputs_of(each for each in spellings if is_sampled(each, one_in)))), one_in
