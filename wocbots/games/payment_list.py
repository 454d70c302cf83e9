"""What a study owes: a line for each person whose part is over, and warnings about what is not yet known."""

from collections import defaultdict
from dataclasses import dataclass

from wocbots.games.rules.game import Game
from wocbots.games.rules.payments import Payment, outcomes_awaited, pay_released, pay_team
from wocbots.games.rules.plan import Seat
from wocbots.games.rules.study import Player, Study

UNSETTLED = "Some bonuses depend on outcomes that are unknown. Enter them with `wocbots game outcomes`."


@dataclass(frozen=True)
class Payee:
    player: Player
    payment: Payment
    game: Game | None = None
    seat: Seat | None = None
    note: str = ""


@dataclass(frozen=True)
class BulkBonuses:
    lists: dict[str, str]  # by the id of the study on Prolific, the text for its bulk bonus form
    warnings: list[str]


def list_payees(study: Study) -> list[Payee]:
    released = [
        Payee(player, pay_released(player.released, study.settings.payments))
        for player in study.players.values()
        if player.released and not player.took_seat_of
    ]
    seated = [
        Payee(study.players[seat.player], payment, game, seat, _note(study, game, seat, payment))
        for game in study.games.values()
        if game.is_over
        for seat, payment in pay_team(game, study.entered).items()
        if seat.player
    ]
    return [payee for payee in released + seated if payee.player.kind == "person"]


def payment_warnings(study: Study, payees: list[Payee]) -> list[str]:
    warnings = []
    if playing := [game.name for game in study.games.values() if not game.is_over]:
        warnings.append(f"Left out, since they are still playing: {', '.join(playing)}.")
    if waiting := sum(player.kind == "person" for player in study.waiting):
        warnings.append(f"Left out, since they are still in the lobby: {waiting}.")
    if not is_settled(payees):
        warnings.append(UNSETTLED)
    return warnings


def is_settled(payees: list[Payee]) -> bool:
    return all(payee.payment.bonus is not None for payee in payees)


def bulk_bonuses(payees: list[Payee]) -> BulkBonuses:
    """Return lists of `id,amount` lines, one per Prolific study, since one foreign id gets a whole list refused."""
    owed = {payee.player: amount for payee in payees if (amount := payee.payment.beyond_approval)}
    uses_prolific = not all(payee.player.is_guest for payee in payees)
    bulk = BulkBonuses(defaultdict(str), [])
    for player, amount in owed.items():
        if player.is_guest and uses_prolific:
            bulk.warnings.append(f"Left out, for want of a Prolific id: {player.label}, owed {amount:.2f}.")
        else:
            bulk.lists[player.study_id] += f"{player.id},{amount:.2f}\n"
    return bulk


def _note(study: Study, game: Game, seat: Seat, payment: Payment) -> str:
    notes = [
        f"{guest.label} left the lobby for this seat, and has no other row."
        for guest in study.players.values()
        if guest.took_seat_of == seat.player
    ]
    if payment.bonus is None:
        questions = ", ".join(map(str, outcomes_awaited(game, study.entered)))
        notes.append(f"The bonus awaits the outcomes of these questions: {questions}.")
    return " ".join(notes)
