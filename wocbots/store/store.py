"""A crowd's records, behind named operations. Nothing outside this package sees a table or a transaction."""

from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from wocbots.crowd.agent import Model
from wocbots.crowd.answers import OutcomeReport, Receipt, Release
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.hearing import Hearing
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.spelling import fold
from wocbots.errors import InputError
from wocbots.store.access.interface import Access, JointWork, Standing, Work, in_parts
from wocbots.store.at_rest import AtRest
from wocbots.store.crowd.decisions import NewRequest, NewRound, Origin, Recorded
from wocbots.store.crowd.file import CrowdFile, no_live_release
from wocbots.store.crowd.questions import find_question
from wocbots.store.location import Location, database_at
from wocbots.store.notices import Notices
from wocbots.store.operations import changes, monitoring, outcome_intake, queries
from wocbots.store.schema import CROWD_FILE
from wocbots.store.sql import ALL
from wocbots.store.whole_crowd.erasures import StoredErasures
from wocbots.store.whole_crowd.ledger import StoredLedger
from wocbots.store.whole_crowd.parties import StoredParties
from wocbots.store.whole_crowd.upkeep import StoreUpkeep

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
    The `erasures`, `ledger`, `notices`, `parties` and `upkeep` belong to the whole crowd.
    """

    def __init__(self, location: Location, access: Access, named: str = "", may_be_new: bool = False) -> None:
        self.location, self._access = location, access
        self.named, self._may_be_new = named, may_be_new  # the question, as a caller wrote it
        self.erasures, self.upkeep = StoredErasures(access, location), StoreUpkeep(access, location)
        self.ledger, self.notices, self.parties = StoredLedger(access), Notices(access), StoredParties(access)
        # `Access` describes these, by which aggregators take turns and keep up with each other.
        self.changing, self.lock, self.is_locked = access.changing, access.lock, access.is_locked
        self.on_change, self.catch_up, self.close = access.on_change, access.catch_up, access.close
        self.shut_out, self.is_shared = access.shut_out, access.is_shared

    @classmethod
    @contextmanager
    def open(cls, location: Location) -> Iterator["Store"]:
        """Serve a crowd, which is made if need be. Only other aggregators of a database may write to it meanwhile."""
        with database_at(location).serving() as served:
            yield cls(location, served)

    @classmethod
    def at_rest(cls, location: Location) -> "Store":
        """Ask a crowd directly. Reads take no lock, and no operation needs an event loop."""
        database_at(location).version(CROWD_FILE)  # so that a wrong path is refused at once
        return cls(location, AtRest(location))

    @classmethod
    @contextmanager
    def held(cls, location: Location, create: bool = True) -> Iterator["Store"]:
        """Ask a crowd directly, and keep other writers out throughout, as during a training."""
        with (access := AtRest(location)).holding(create):
            yield cls(location, access)

    async def set_shut_out(self, entry: str, shut: bool) -> None:
        await self._access.write(lambda file: file.shut_out.put(entry, shut), changes_crowd=True)

    # Questions

    def about(self, question: str) -> "Store":
        """Return the same store with this question's records."""
        return Store(self.location, self._access, question)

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
        store = Store(self.location, self._access, question, may_be_new=True)
        own, standings = store.question, self._access.standings
        for name, (live, newest) in standings.items():
            if name == own:
                continue
            crowd = live or await self.about(name).release(newest)
            if fold(crowd.labels.target) == fold(target):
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

    async def record(self, origin: Origin, rounds: Sequence[NewRound]) -> Recorded:
        """Store a request's rounds once, however often it is sent.

        Return each round's first decision number. For a retry, return instead the rounds that were stored before.
        """
        return await self._access.write_jointly(_recording(self.named and self.question), (origin, rounds))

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


@cache
def _recording(question: str) -> JointWork[NewRequest, Recorded]:
    """Return the same work for all of a question's requests, so that those that wait together are stored together."""
    return lambda file, requests: (file.about(question) if question else file).decisions.add_once(requests)
