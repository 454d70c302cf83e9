"""A crowd's records, behind named operations. Nothing outside this package sees a table or a transaction."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Concatenate, ParamSpec, TypeVar

import numpy as np

from wocbots.crowd.agent import Model
from wocbots.crowd.answers import ErasureReceipt, Forgotten, LabelBudget, OutcomeReport, Receipt, Release
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Hearing
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Bools
from wocbots.data.spelling import fold
from wocbots.errors import InputError, counted
from wocbots.privacy.ledger import Entry
from wocbots.store import backups
from wocbots.store.access.at_rest import AtRest
from wocbots.store.access.interface import Access, Standing, Work, in_parts
from wocbots.store.access.served import LEAST_ROOM
from wocbots.store.crowd import id_index
from wocbots.store.crowd.decisions import NewRound, Origin, StoredRound
from wocbots.store.crowd.erasure.receipts import Pending
from wocbots.store.crowd.file import CrowdFile, no_live_release, writing
from wocbots.store.crowd.questions import find_question
from wocbots.store.location import Location, version_at
from wocbots.store.notices import Notices
from wocbots.store.operations import changes, forgetting, monitoring, outcome_intake, queries
from wocbots.store.operations.retention import Retention
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sql import ALL
from wocbots.store.sqlite.steady_clock import Machine, SteadyClock
from wocbots.store.sqlite_access.old_bytes import clear_bytes, erase_for_good
from wocbots.store.sqlite_access.served import ServedFile

P = ParamSpec("P")
T = TypeVar("T")


def _reads(
    work: Callable[Concatenate[CrowdFile, P], T],
) -> Callable[Concatenate["Store", P], Coroutine[Any, Any, T]]:
    """Make an operation of a function that reads the file."""

    async def operation(store: "Store", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await store._read(lambda file: work(file, *args, **kwargs))

    return operation


class Store:
    """A crowd's records. A write is on disk when it returns, and has written nothing if it raises.

    Releases, decisions and outcomes are those of one question: the first, unless `about` names another.
    All else belongs to the whole crowd.
    """

    def __init__(self, access: Access, named: str = "", may_be_new: bool = False) -> None:
        self._access = access
        self.named, self._may_be_new = named, may_be_new  # the question, as a caller wrote it
        self.location, self.shut_out, self.is_shared = access.location, access.shut_out, access.is_shared
        self.notices = Notices(access)

    @classmethod
    @contextmanager
    def open(cls, location: Location) -> Iterator["Store"]:
        """Serve a crowd, which is made if need be. Only other aggregators of a database may write to it meanwhile."""
        if isinstance(location, Path):
            with writing(location) as file, closing(ServedFile(file, location)) as served:
                yield cls(served)
        else:
            from wocbots.store.postgres_access.served import ServedDatabase  # which loads psycopg

            with closing(ServedDatabase(location)) as shared:
                yield cls(shared)

    @classmethod
    def at_rest(cls, location: Location) -> "Store":
        """Ask a crowd directly. Reads take no lock, and no operation needs an event loop."""
        version_at(location, CROWD_FILE)  # so that a wrong path is refused at once
        return cls(AtRest(location))

    @classmethod
    @contextmanager
    def held(cls, location: Location, create: bool = True) -> Iterator["Store"]:
        """Ask a crowd directly, and keep other writers out throughout, as during a training."""
        with (file := AtRest(location)).holding(create):
            yield cls(file)

    def changing(self) -> AbstractAsyncContextManager[None]:
        """Take a turn to change the crowd, so that each change starts from the last.

        For a file at rest the block is also one transaction. For a served file, blocks must not be nested.
        """
        return self._access.changing()

    def lock(self, name: str, busy: str = "") -> AbstractAsyncContextManager[None]:
        """Hold a lock against every aggregator of the crowd. It is freed if this one dies.

        If the lock is taken, this raises a StateError that says `busy`. Without `busy`, it waits.
        If another aggregator gets the lock because this one lost touch, writes within the block are refused.
        """
        return self._access.lock(name, busy)

    async def is_locked(self, name: str) -> bool:
        return await self._access.is_locked(name)

    def on_change(self, callback: Callable[[], Awaitable[None]]) -> None:
        """Have `callback` awaited on this event loop after another aggregator's change, before that is acknowledged.

        Several changes may share one call. The callback must not take a lock, change the crowd or call `catch_up`.
        """
        self._access.on_change(callback)

    async def catch_up(self) -> None:
        """Make sure that every acknowledged change has been applied. It costs nothing unless touch was lost."""
        await self._access.catch_up()

    # Questions

    def about(self, question: str) -> "Store":
        """Return the same store with this question's records."""
        return Store(self._access, question)

    @property
    def questions(self) -> list[str]:
        return list(self._access.standings)

    @property
    def question(self) -> str:
        """The question's name, as it is stored. It raises if the name is unknown, and so does all that needs it."""
        return find_question(self.named, self._access.standings, self._may_be_new)

    @property
    def all_live(self) -> list[Crowd]:
        """The live release of every question that has one."""
        return [each.live for each in self._access.standings.values() if each.live]

    async def to_train(self, question: str, target: str) -> "Store":
        """Return the store about a question that may be new. Its first release will start it.

        Another question's target is refused, which is how a mistyped or forgotten name is noticed.
        """
        store = Store(self._access, question, may_be_new=True)
        own, standings = store.question, self._access.standings
        for name, (live, newest) in standings.items():
            if name != own and fold((live or await self.about(name).release(newest)).labels.target) == fold(
                target
            ):
                instead = "" if own in standings else f', so "{own}" was not started'
                raise InputError(
                    f'The question "{name}" already predicts "{target}"{instead}. To train that question, '
                    f'give --question "{name}". For another question, give its column of labels another name.'
                )
        return store

    async def require_release(self, number: int, what: str) -> None:
        """Raise if a question was named, and this release is another's. `what` begins the message."""
        if self.named:
            await self._read(lambda file: file.releases.require_own(file.releases.get(number), what))

    @property
    def _standing(self) -> Standing:
        return self._access.standings.get(self.question, Standing(None, 0))

    async def _read(self, work: Work[T]) -> T:
        return await self._access.read(self._on_question(work))

    async def _write(self, work: Work[T], changes_crowd: bool = False) -> T:
        return await self._access.write(self._on_question(work), changes_crowd)

    def _on_question(self, work: Work[T]) -> Work[T]:
        if not self.named:
            return work
        question = self.question
        return lambda file: work(file.about(question))

    # Releases. Whoever changes them does so within `changing`.

    @property
    def live(self) -> Crowd | None:
        return self._standing.live

    @property
    def crowd(self) -> Crowd:
        """The live release. If there is none, the error says how to get one."""
        live, newest = self._standing
        if live is None:
            raise no_live_release(newest)
        return live

    async def release(self, number: int) -> Crowd:
        """Return that release, or for 0 the live one. A number needs no question, and must fit one that is named."""
        if not number:
            return self.crowd
        await self.require_release(number, f"Release {number}")
        return await self._read(lambda file: file.runnable(number))

    models = _reads(CrowdFile.models)
    status = _reads(queries.status)
    correlate = _reads(queries.correlate)
    count_trained = _reads(queries.count_trained)
    plan_training = _reads(changes.after_training)
    plan_removal = _reads(changes.after_removing)

    async def training_rows(self, crowd: Crowd) -> OutOfFold:
        return await self._read(lambda file: file.training_rows.read(crowd))

    async def releases(self, after: int = 0, most: int = ALL) -> list[Release]:
        return await self._read(lambda file: file.releases.listed(after, most))

    async def releases_numbered(self, numbers: Iterable[int]) -> list[Release]:
        return await self._read(lambda file: file.releases.numbered(numbers))

    async def release_numbers(self, every: bool) -> list[int]:
        """Return rising numbers. Routine reweightings are left out unless `every` is given."""
        return await self._read(
            lambda file: file.releases.numbers() if every else file.releases.main_numbers()
        )

    async def current_releases(self) -> tuple[Release | None, list[int]]:
        """Return the live release, and the numbers of those that wait to be promoted."""
        return await self._read(lambda file: file.releases.current())

    async def add_release(self, agents: changes.NewAgents, by: str, live: bool = True) -> Crowd:
        """Store what `plan_training` or `plan_removal` gave, and return it with its number."""
        return await self._write(partial(agents.write, by=by, live=live), changes_crowd=True)

    async def install(self, crowd: Crowd, rows: OutOfFold, trained: Mapping[str, Model]) -> Crowd:
        """Make a crowd that was trained in this process the live release."""
        return await self._write(lambda file: changes.install(file, crowd, rows, trained), changes_crowd=True)

    async def promote(self, number: int, by: str) -> None:
        await self._write(lambda file: file.releases.promote(number, by), changes_crowd=True)

    async def add_hearing(self, hearing: Hearing) -> None:
        await self._write(lambda file: file.releases.add_hearing(hearing), changes_crowd=True)

    # Decisions

    replay = _reads(queries.replay)
    replay_latest = _reads(queries.replay_latest)
    decision = _reads(queries.decision)
    find_decisions = _reads(queries.find_decisions)
    find_decision = _reads(queries.find_decision)
    find_page = _reads(queries.find_page)
    count_decisions = _reads(queries.count_decisions)
    decision_log = _reads(monitoring.decision_log)

    async def record(self, origin: Origin, rounds: Sequence[NewRound]) -> tuple[list[int], list[StoredRound]]:
        """Store a request's rounds once, however often it is sent.

        Return each round's first decision number. For a retry, return instead the rounds that were stored before.
        """
        return await self._write(lambda file: file.decisions.add_once(origin, rounds))

    async def index_backlog(self) -> int:
        """Count the big rounds whose ids wait to be indexed."""
        return await self._read(lambda file: file.decisions.index.backlog())

    async def index_round(self) -> bool:
        """Index the backlog's first round, a part at a time, and return whether there was one."""

        def insert(question: int, entries: Sequence[id_index.Entry], file: CrowdFile) -> None:
            file.decisions.index.insert(question, entries)

        async with self._access.turn():  # or an id that is erased meanwhile would come back
            if found := await self._read(lambda file: file.decisions.index.oldest_unindexed()):
                number, question, entries = found
                for part in in_parts(entries):
                    await self._write(partial(insert, question, part))
                await self._write(lambda file: file.decisions.index.remove_round(number))
        return bool(found)

    async def pack_decisions(self) -> bool:
        """Pack the next block of decisions for monitoring, and return whether there were enough for one."""
        if not await self._access.read(lambda file: file.decision_columns.is_block_due()):
            return False
        async with self._access.turn():  # or a decision that is erased meanwhile would come back
            block = await self._access.read(lambda file: file.decision_columns.next_block())
            return block is not None and await self._access.write(
                lambda file: file.decision_columns.add(block)
            )

    # Outcomes. Each change is worked out by reading, so that it doesn't hold up the writer. Use `changing`.

    scored_outcomes = _reads(monitoring.scored_outcomes)
    answered_ids = _reads(outcome_intake.answered_ids)

    async def take_outcomes(self, report: OutcomeReport, by: str) -> Receipt:
        """Check a whole report, and then store it in parts. If that is cut short, sending it again completes it."""
        intake = await self._read(partial(outcome_intake.plan_intake, report=report))
        for write in intake.writes(by):
            await self._write(write)
        for part in in_parts(await self._read(lambda file: file.outcomes.out_of_order())):
            await self._write(partial(outcome_intake.move_to_end, part))
        return intake.receipt

    async def reweight(self, live: bool = True) -> Receipt | None:
        """Make a release of the outcomes that are not yet counted. Return None if there are none."""
        if not (self.live and (reweighting := await self._read(changes.after_outcomes))):
            return None
        return await self._write(partial(reweighting.write, live=live), changes_crowd=True)

    # Parties and callers

    async def label_budget(self, now: float) -> LabelBudget | None:
        return await self._access.read(lambda file: file.label_answers.spent(now))

    async def label_answers(self) -> list[Entry]:
        """Return the privacy ledger's entries for every question, oldest first."""
        return await self._access.read(lambda file: file.label_answers.entries())

    async def ledger_length(self) -> int:
        return await self._access.read(lambda file: file.label_answers.count())

    async def spent_since(self, length: int) -> float:
        """Return the epsilon that the worst-off person has lost since the ledger had this length."""
        return await self._access.read(lambda file: file.label_answers.spent_since(length))

    async def add_label_answers(self, entries: Sequence[Entry]) -> None:
        await self._access.write(lambda file: file.label_answers.add(entries))

    async def find_tags(self, holder: str, key: bytes, ids: Sequence[str]) -> list[tuple[int, int]]:
        """Return the place in `ids`, and the tag, of each id that has been looked up."""
        return await self._access.read(lambda file: file.looked_up.find(holder, key, ids))

    async def add_tags(self, holder: str, key: bytes, tags: Iterable[tuple[str, int]]) -> None:
        listed = list(tags)
        await self._access.write(lambda file: file.looked_up.add(holder, key, listed))

    async def refusals(self) -> dict[str, tuple[str, ...]]:
        """Return, by agent, the parties that may not hear it."""
        return await self._access.read(lambda file: file.refusals.by_agent())

    async def set_refusals(self, refusals: Mapping[str, Sequence[str]]) -> None:
        await self._access.write(lambda file: file.refusals.put(refusals))

    async def set_shut_out(self, entry: str, shut: bool) -> None:
        await self._access.write(lambda file: file.shut_out.put(entry, shut), changes_crowd=True)

    # Upkeep. An operation that must not overlap a change takes its own turn, so call none within `changing`.

    async def start_clock(self, machine: Machine, trusted: bool) -> SteadyClock:
        return await self._access.write(lambda file: SteadyClock(file.sql, machine, trusted))

    async def save_clock(self, clock: SteadyClock) -> None:
        await self._access.write(lambda file: clock.save(file.sql))

    async def describe_due(self, retention: Retention, cutoff: str) -> str:
        """Say what the retention would delete now. The text is empty if nothing is due."""
        return await self._access.read(partial(retention.due, cutoff=cutoff))

    async def delete_due(self, retention: Retention, cutoff: str) -> tuple[int, int, int]:
        """Delete the next few records that are due, and count the decisions, outcomes and tags."""
        async with self._access.turn():
            due = await self._access.read(partial(retention.next_due, cutoff=cutoff))
            return await self._access.write(due.erase) if any(due) else (0, 0, 0)

    async def delete_unused_contexts(self) -> None:
        async with self._access.turn():
            unused = await self._access.read(lambda file: file.contexts.unused())
            await self._access.write(lambda file: file.contexts.erase(*unused))

    async def forget(
        self,
        ids: Collection[str],
        by: str = "",
        parties: Collection[str] = (),
        names: Mapping[str, Sequence[str]] | None = None,
    ) -> Forgotten:
        """Erase the ids, and open a receipt for the parties to confirm. It may be cut short, and run again.

        The receipt lists the parties that may know the ids, and `parties` too. `names` are cells that only these
        people had, by column, which go from the stored models.
        """
        async with self.lock("copy"), self._access.turn():  # since a copy holds every id
            asked = await self._access.read(partial(forgetting.parties_asked, ids=ids)) | {*parties}
            begin = partial(forgetting.begin_erasure, ids=ids, names=names or {}, parties=asked, by=by)
            number = await self._access.write(begin, changes_crowd=bool(names))
            if isinstance(self.location, Path):
                forgotten = await erase_for_good(self._access, self.location, ids)
            else:
                forgotten, _ = await forgetting.erase_ids(self._access, ids)
                await self._access.maintain(lambda file: file.sql.vacuum())
            await self._access.write(lambda file: file.receipts.set_removed(number, forgotten.summary))
        return replace(forgotten, receipt=(await self.erasures(after=number - 1, most=1))[0])

    async def not_forgotten(self, ids: Sequence[str]) -> tuple[Bools, list[str]]:
        """Return which of the rows a training may learn from, and a note if that is not all of them."""

        def find(file: CrowdFile) -> tuple[Bools, int]:
            gone = file.forgotten_ids.among(ids)
            return np.array([each not in gone for each in ids], bool), len(gone)

        kept, gone = await self._access.read(find)
        note = f"Left out the rows of {counted(gone, 'forgotten id')}. Delete them from your table too."
        return kept, [note] if gone else []

    async def erasures(self, row: str = "", after: int = 0, most: int = ALL) -> list[ErasureReceipt]:
        """Return the receipts after a number, oldest first: all, or those of one id."""
        return await self._access.read(lambda file: file.receipts.find(row, after, most))

    async def awaited_erasures(self) -> dict[str, int]:
        """Return how many erasures each party has yet to confirm."""
        return await self._access.read(lambda file: file.receipts.awaited())

    async def pending_erasures(self, party: str) -> list[Pending]:
        return await self._access.read(lambda file: file.receipts.pending(party))

    async def confirm_erasures(self, party: str, numbers: Sequence[int]) -> None:
        await self._access.write(lambda file: file.receipts.confirm(party, numbers))

    async def delete_old_models(self, keep: int) -> int:
        """Delete the models of old releases, from the file's bytes too, and count their versions."""
        async with self.lock("copy"), self._access.turn():
            count = await self._access.write(lambda file: file.delete_old_models(keep))
            if isinstance(self.location, Path):
                await clear_bytes(self._access, self.location, (), must_vacuum=True)
            else:
                await self._access.maintain(lambda file: file.sql.vacuum())
        return count

    async def copy(self) -> BinaryIO:
        """Return a backup of a served crowd, which is gone once it is closed."""
        async with self.lock("copy"):
            await self._access.read(lambda file: None)  # which fails if another file has taken its place
            return await asyncio.to_thread(backups.nameless_copy, self.location)

    def back_up(self, out: Path) -> None:
        backups.back_up(self.location, out)

    async def require_usable(self) -> None:
        """Raise if the disk is full, the file has been moved or replaced, or the database can't be written."""
        await self._access.require_usable()

    @property
    def failure(self) -> str:
        """Why a commit failed. It stays until `try_writing` succeeds."""
        return self._access.failure

    async def try_writing(self) -> None:
        """Write as much as a few rounds would, and leave nothing. A quota or a failed disk shows only so."""
        await self._access.write(lambda file: file.contexts.try_writing(LEAST_ROOM // 2))
        self._access.failure = ""
