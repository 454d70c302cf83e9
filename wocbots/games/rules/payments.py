"""How each person's part ended, and what they are owed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal

from wocbots.games.rules.game import Game, Outcomes
from wocbots.games.rules.plan import Seat
from wocbots.games.rules.scoring import final_scores, is_active, ranks
from wocbots.games.rules.settings import Ending, Payments

CENT = Decimal("0.01")


@dataclass(frozen=True)
class Payment:
    ending: Ending
    base: Decimal
    bonus: Decimal | None  # None while an outcome that could change it is unknown
    rank: int | None = None  # among the people who compete for the bonuses
    score: float | None = None

    @property
    def total(self) -> Decimal | None:
        return None if self.bonus is None else self.base + self.bonus

    @property
    def beyond_approval(self) -> Decimal | None:
        """Return what must be sent as a bonus. Prolific itself pays the base fee when a submission is approved."""
        return self.bonus if self.ending in ("completed", "stopped") else self.total


def pay_released(ending: Ending, terms: Payments) -> Payment:
    return Payment(ending, terms.waiting, Decimal(0))


def pay_team(game: Game, entered: Outcomes) -> dict[Seat, Payment]:
    """Return each player's payment once a game is over. Only people who answered often enough compete for bonuses."""
    terms, outcomes = game.settings.payments, game.outcomes_due(entered)
    active = [seat for seat in game.players if is_active(game, seat)]
    scores = final_scores(game, game.players, outcomes)
    ranked = ranks({seat: scores[seat] for seat in active if seat.kind == "person" and seat in scores})
    bonuses = split_bonuses(ranked, terms.bonuses)
    ending: Ending = "completed" if game.status == "finished" else "stopped"
    settled = not outcomes_awaited(game, entered)

    def pay(seat: Seat) -> Payment:
        if seat not in active:
            return Payment("inactive", terms.inactive, Decimal(0), score=scores.get(seat))
        bonus = bonuses.get(seat, Decimal(0)) if settled else None
        return Payment(ending, terms.base, bonus, ranked.get(seat), scores.get(seat))

    return {seat: pay(seat) for seat in game.players}


def outcomes_awaited(game: Game, entered: Outcomes) -> list[int]:
    """Return the interaction rounds played that have no outcome yet."""
    played = range(game.settings.training_rounds + 1, game.rounds_played + 1)
    return sorted(set(played).difference(game.outcomes_due(entered)))


def split_bonuses(ranked: Mapping[Seat, int], bonuses: Sequence[Decimal]) -> dict[Seat, Decimal]:
    """Return each seat's bonus. Seats that tie share the bonuses of the ranks they fill, rounded up to a cent."""
    shares = {}
    for seat, rank in ranked.items():
        tied = list(ranked.values()).count(rank)
        shares[seat] = (sum(bonuses[rank - 1 : rank - 1 + tied], Decimal(0)) / tied).quantize(CENT, ROUND_UP)
    return shares
