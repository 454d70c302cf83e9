"""The learner whose parties are never sent a label. It runs on the training's thread."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from wocbots.aggregator.train.learners import LoopBridge, NodeLearner
from wocbots.aggregator.train.parties import TrainingParty
from wocbots.calls.training import FirstRows, SumsRequest
from wocbots.crowd.answers import BitsSent, LabelBudget, TrainingReport
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.data.arrays import Floats
from wocbots.errors import InputError
from wocbots.learners.additive.limits import most_columns, most_names
from wocbots.learners.additive.messages import Answer, Sums
from wocbots.learners.category_names import FEWEST_IDS
from wocbots.learners.learner import StageRequest
from wocbots.privacy.budget import epsilon_of, rho_of
from wocbots.privacy.encrypted_sums import LabelKey
from wocbots.privacy.ledger import Entry
from wocbots.privacy.noise import Noise
from wocbots.store.store import Store
from wocbots.training.hidden_labels.coverage import question_of
from wocbots.training.hidden_labels.holder_side import LabelHolder
from wocbots.training.hidden_labels.shares import FOR_CHOOSING_COLUMNS, rows_worth
from wocbots.training.hidden_labels.spending import Member, Spending, Terms

WORTH_A_NOTE = 0.8  # of its rows, or less, that a party's are worth with the noise


@dataclass(frozen=True)
class Privacy:
    """How an aggregator guards the labels."""

    ceiling: float  # the epsilon that a person may lose within a year
    noise: Noise
    now: Callable[[], float]
    is_serving: bool  # if not, no training can take place, and the ceiling is only a default

    async def spent(self, store: Store) -> LabelBudget | None:
        budget = await store.ledger.budget(self.now())
        return replace(budget, max_epsilon=self.ceiling) if budget and self.is_serving else budget


class HiddenLabelLearner(NodeLearner):
    """Answers each party's encrypted sums of labels, with noise.

    A party whose sums are refused is left out, and is sent nothing more.
    """

    sees_labels = False

    def __init__(
        self,
        parties: Sequence[TrainingParty],
        rows: OutOfFold,
        bridge: LoopBridge,
        crowd: Crowd,
        store: Store,
        privacy: Privacy,
    ) -> None:
        """Plan the spending, and raise StateError if the ceiling leaves no room. Call it on a thread."""
        super().__init__(parties, rows, bridge)
        assert crowd.epsilon is not None
        terms = Terms(
            question_of(crowd),
            crowd.epsilon,
            privacy.ceiling,
            privacy.now(),
            crowd.schema.group_column,
            crowd.labels,
        )
        # Each party hears what the others learned, so they share one budget with those of the crowd.
        heard = [agent for agent in crowd.agents if agent.name not in crowd.saw_labels]
        rho = rho_of(terms.epsilon) / len({agent.party for agent in (*heard, *self.agents)})
        members = [
            Member(
                each.name,
                each.match.seal,
                each.agents,
                each.rows,
                rho,
                each.match.many_names,
                each.match.kinds,
            )
            for each in parties
        ]
        self._spending = Spending(bridge.wait_for(store.ledger.entries()), rows, members, terms)
        self._key = LabelKey(len(rows.labels), self._spending.heaviest)
        self._holder = LabelHolder(self._spending, self._key, privacy.noise, self._keep)
        self._store = store
        self._entries: list[Entry] = []
        self._refusals: dict[str, str] = {}  # by party

    @property
    def notes(self) -> list[str]:
        return [
            *self._refusals.values(),
            *self._spending.notes,
            *self._range_note(),
            *(note for party in self._parties for note in _left_out(party)),
            *filter(None, map(self._cost_of_noise, self._parties)),
        ]

    def reported(self, report: TrainingReport) -> TrainingReport:
        """Return the report with what the training cost the worst-off person, and what each party was sent."""
        epsilon = epsilon_of(self._spending.ledger.worst(self._entries))
        sent = (
            BitsSent(party, sum(each.bits for each in self._entries if each.party == party), limit)
            for party, limit in sorted(self._holder.limits.items())
        )
        return replace(report, epsilon=epsilon, bits=tuple(sent), left_out=self._spending.left_out)

    def learn(self, request: StageRequest) -> dict[str, Floats]:
        if request.stage == 0:
            for party in self._parties:
                self._holder.begin_run(party.name, is_last_pass=not request.held_back.any())
            self._survey(request)
        return self._opinions(request, self._answered(request))

    def _survey(self, request: StageRequest) -> None:
        """Take the parties that have many columns or names through the steps that come before stage 0."""
        steps = {party: self._holder.survey_steps(party.name) for party in self._parties}
        for step in sorted({step for own in steps.values() for step in own}):
            agents = [name for party in steps if step in steps[party] for name in party.among(request.agents)]
            asked = replace(request, stage=step, agents=agents)
            self._ask(asked, self._answered(asked))

    def _answered(self, request: StageRequest) -> Callable[[TrainingParty], Awaitable[Mapping[str, Floats]]]:
        """Ask the parties for their sums, and return the call that gives a party its answers."""
        sent = self._ask(request, lambda party: party.calls.sum_labels(self._sums_request(party, request)))
        answers = {party: self._answers(party, request, sums) for party, sums in sent.items()}
        return lambda party: party.calls.learn_from_sums(request.version, answers[party])

    def _sums_request(self, party: TrainingParty, request: StageRequest) -> SumsRequest:
        own = request.take(party.among(request.agents), party.rows)
        briefings = self._holder.briefings(party.name, own)
        given = own.heard or FirstRows(party.sent, own.held_back, self._key.public)
        return SumsRequest(request.version, request.stage, request.recipe.stages, briefings, given)

    def _answers(
        self, party: TrainingParty, request: StageRequest, sent: Mapping[str, Sequence[Sums]]
    ) -> dict[str, list[Answer]]:
        try:
            by_agent = {name: sent.get(name, ()) for name in party.among(request.agents)}
            return self._holder.answers(party.name, request.stage, by_agent)
        except InputError as error:
            self._refusals[party.name] = f"{party.name} was left out, because {error}."
            self._parties = [each for each in self._parties if each.name != party.name]
            return {}

    def _keep(self, entries: Sequence[Entry]) -> None:
        self._entries += entries
        self._bridge.wait_for(self._store.ledger.add(entries))

    def _range_note(self) -> Iterator[str]:
        """Say which range was found, if none was given."""
        labels, scale = self._spending.terms.labels, self._spending.scale
        if scale and (labels.exposure or not labels.range):
            each = f' for each "{labels.exposure}"' if labels.exposure else ""
            yield (
                f"Parties learned from labels that were clipped to {scale.low:.6g}:{scale.high:.6g}{each}. "
                "That range was found privately, and is kept until --range changes."
            )

    def _cost_of_noise(self, party: TrainingParty) -> str | None:
        fractions = self._spending.fractions
        rows = len(party.rows)
        account = self._spending.accounts[party.name]
        summands = fractions.summands(self._spending.rows.labels[party.rows])
        variance = float(summands.var(axis=-1).mean()) / (fractions.levels * fractions.reach) ** 2
        # With more columns than that, it is the bits that fall short, and `_left_out` says so.
        worths = (
            rows_worth(
                rows,
                variance,
                len(each.columns),
                [rho for slot, rho in account.rho.items() if slot.agent == each.name and slot.stage >= 0],
            )
            for each in party.agents
            if len(each.columns) <= most_columns(rows)
        )
        worth = min(worths, default=rows)
        if worth > WORTH_A_NOTE * rows:
            return None
        return (
            f"The noise that hides the labels makes the {rows:,} rows that {party.name} learned from worth about "
            f"{worth:,.0f}. More rows, fewer columns or a much greater --epsilon would cost it less."
        )


def _left_out(party: TrainingParty) -> Iterator[str]:
    """Yield a note on the columns, and one on the categories, that a party has too few rows to learn from."""
    rows = len(party.rows)
    for agent in party.agents:
        if (columns := len(agent.columns)) > (kept := most_columns(rows)):
            yield (
                f"{agent.name} has {columns:,} columns, and can learn from {kept} with its {rows:,} rows. It spent "
                f"{FOR_CHOOSING_COLUMNS:.0%} of its budget on finding the strongest, and left out the other "
                f"{columns - kept:,}. A node that is given only the useful columns learns them better."
            )
    if names := party.match.names_left_out:
        yield (
            f"{party.name} learned no effect of their own for {names:,} of its categories. With its "
            f"{rows:,} rows, a column keeps its {most_names(rows)} commonest categories, and none that fewer than "
            f"{FEWEST_IDS} ids have. The node's log names the columns. Grouping their rare categories may help."
        )
