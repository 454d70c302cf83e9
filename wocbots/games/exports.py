"""A study as tables: the tidy records, and the payments."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import pandas as pd

from wocbots.games.payment_list import Payee
from wocbots.games.records import CUT_SHORT, IN_PLAY, NO_BOT, NOT_ENTERED, SeatRecord, records_frame
from wocbots.games.rules.game import Game
from wocbots.games.rules.plan import Seat
from wocbots.games.rules.scoring import share_answered
from wocbots.games.rules.study import Study

PAYMENT_COLUMNS = (
    *("player", "name", "study_id", "session_id", "team", "ending", "code"),
    *("answered", "score", "rank", "currency", "base", "bonus", "total", "seat", "note"),
)


def records_table(study: Study, games: Iterable[Game]) -> pd.DataFrame:
    records = (record for game in games for record in _records(study, game))
    return records_frame(records, study.settings.scoring.missed)


def payments_table(study: Study, payees: list[Payee]) -> pd.DataFrame:
    table = pd.DataFrame([_payment_row(study, payee) for payee in payees], columns=list(PAYMENT_COLUMNS))
    return table.astype({"rank": "Int64", "seat": "Int64"})


def played_treatment(game: Game) -> str:
    """Return the treatment that a team really had, which is NO_BOT if its bots all withdrew or never came."""
    bots = game.bots(game.step.round)
    rounds = range(game.settings.training_rounds + 1, game.rounds_played + 1)
    answered = any(game.first(bot, number) is not None for bot in bots for number in rounds)
    never_came = game.is_over and rounds and not answered
    return game.plan.treatment if bots and not never_came else NO_BOT


def _records(study: Study, game: Game) -> Iterator[SeatRecord]:
    outcomes = game.outcomes_due(study.entered)
    date, treatment = datetime.fromtimestamp(game.began, UTC).date().isoformat(), played_treatment(game)
    for number in range(1, max([game.rounds_played, *(slot.round for slot in game.answers)]) + 1):
        training, shown = number <= study.settings.training_rounds, game.shown(number)
        for seat in game.players + ([] if training else game.bots(number)):
            yield SeatRecord(
                team=game.name,
                date=date,
                treatment=treatment,
                round=number,
                phase="training" if training else "interaction",
                question=study.settings.questions[number - 1].text if study.settings.questions else None,
                seat=seat.number,
                player=_occupant(study, game, seat),
                kind=seat.kind,
                shown=training or seat in shown,
                indicator=seat.indicator,
                reading=game.reading(seat, number),
                z_score=game.plan.weather[number - 1].z_scores[seat.indicator] if seat.indicator else None,
                first=game.first(seat, number),
                final=game.final(seat, number),
                outcome=outcomes.get(number),
                note=None if number in outcomes else _why_no_outcome(game, number),
            )


def _why_no_outcome(game: Game, round_number: int) -> str:
    if round_number <= game.rounds_played:
        return NOT_ENTERED
    return CUT_SHORT if game.is_over else IN_PLAY


def _occupant(study: Study, game: Game, seat: Seat) -> str:
    if seat.player:
        return study.players[seat.player].label
    return game.plan.treatment if seat.kind == "bot" else f"{seat.kind}-{seat.place}"


def _payment_row(study: Study, payee: Payee) -> dict[str, object]:
    player, payment, game, seat = payee.player, payee.payment, payee.game, payee.seat
    amounts = {"base": payment.base, "bonus": payment.bonus, "total": payment.total}
    row: dict[str, object] = {
        "player": player.id,
        "name": player.name,
        "study_id": player.study_id,
        "session_id": player.session_id,
        "ending": payment.ending,
        "code": study.codes[payment.ending],
        "score": payment.score,
        "rank": payment.rank,
        "currency": study.settings.payments.currency,
        "note": payee.note,
    }
    if game and seat:
        row |= {"team": game.name, "seat": seat.number, "answered": round(share_answered(game, seat), 3)}
    return row | {name: None if money is None else f"{money:.2f}" for name, money in amounts.items()}
