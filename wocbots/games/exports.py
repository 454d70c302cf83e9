"""A study as tables: the tidy records, and the payments."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import pandas as pd

from wocbots.games.records import NO_BOT, SeatRecord, records_frame
from wocbots.games.rules.game import Game
from wocbots.games.rules.payments import Payment, pay_released, pay_team
from wocbots.games.rules.plan import Seat
from wocbots.games.rules.scoring import share_answered
from wocbots.games.rules.study import Player, Study

PAYMENT_COLUMNS = (
    *("player", "name", "study_id", "session_id", "team", "ending", "code"),
    *("answered", "score", "rank", "currency", "base", "bonus", "total"),
)


def records_table(study: Study, games: Iterable[Game]) -> pd.DataFrame:
    return records_frame(record for game in games for record in _records(study, game))


def payments_table(study: Study) -> pd.DataFrame:
    """A row for each person whose part is over."""
    rows = [
        _payment_row(study, player, pay_released(player.released, study.settings.payments))
        for player in study.players.values()
        if player.released and player.kind == "person"
    ]
    rows += [
        _payment_row(study, study.players[seat.player], payment)
        | {"team": game.name, "answered": round(share_answered(game, seat), 3)}
        for game in study.games.values()
        if game.is_over
        for seat, payment in pay_team(game, study.entered).items()
        if seat.player and seat.kind == "person"
    ]
    return pd.DataFrame(rows, columns=list(PAYMENT_COLUMNS)).astype({"rank": "Int64"})


def played_treatment(game: Game) -> str:
    """A team whose bots all withdrew, or never came, played without one, whatever it was assigned."""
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
            )


def _occupant(study: Study, game: Game, seat: Seat) -> str:
    if seat.player:
        return study.players[seat.player].name or seat.player
    return game.plan.treatment if seat.kind == "bot" else f"{seat.kind}-{seat.place}"


def _payment_row(study: Study, player: Player, payment: Payment) -> dict[str, object]:
    total = None if payment.bonus is None else payment.base + payment.bonus
    amounts = {"base": payment.base, "bonus": payment.bonus, "total": total}
    return {
        "player": player.id,
        "name": player.name,
        "study_id": player.study_id,
        "session_id": player.session_id,
        "ending": payment.ending,
        "code": study.codes[payment.ending],
        "score": payment.score,
        "rank": payment.rank,
        "currency": study.settings.payments.currency,
    } | {name: None if money is None else f"{money:.2f}" for name, money in amounts.items()}
