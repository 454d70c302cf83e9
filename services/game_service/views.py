"""What each seat is told. All that a player or a bot ever receives about a game is put together here."""

from hashlib import sha256

from game_service.lobby import Lobby
from game_service.runner import GameRunner
from game_service.signup import as_seen
from wocbots.games.rules.game import Game, Outcomes
from wocbots.games.rules.payments import Payment, outcomes_awaited, pay_released, pay_team
from wocbots.games.rules.plan import Seat
from wocbots.games.rules.scoring import final_scores, ranks, round_score, score
from wocbots.games.rules.settings import Ending
from wocbots.games.rules.study import Player, Study
from wocbots.v1 import game_pb2 as pb


def lobby_view(study: Study, lobby: Lobby, player: Player) -> pb.View:
    view = pb.View(seconds=study.settings.timers.lobby, lobby=pb.Lobby(players_needed=lobby.needed))
    return _versioned(view, lobby.limit(player), lobby.seconds_left(player))


def released_view(study: Study, ending: Ending) -> pb.View:
    return _versioned(pb.View(closing=_closing(study, pay_released(ending, study.settings.payments))))


def turn_view(study: Study, runner: GameRunner, seat: Seat, entered: Outcomes) -> pb.View:
    game, step = runner.game, runner.game.step
    turn = pb.Turn(
        seat=seat.number,
        round=step.round,
        phase=step.phase,
        stage=step.stage,
        paused=game.status == "paused",
        asked=game.status == "running" and seat in game.awaited(),
        first=game.first(seat, step.round),
        final=game.final(seat, step.round),
    )
    if draft := runner.drafts.get(game.slot(seat)):
        turn.draft = draft.forecast
    if seat.kind == "bot":
        _show_bot(turn, game)
    else:
        _show_player(turn, study, game, seat)
        if step.stage == "feedback":
            _show_outcome(turn, game, seat, game.outcomes_due(entered))
    return _versioned(pb.View(seconds=step.seconds, turn=turn), runner.deadline, runner.seconds_left)


def closing_view(study: Study, game: Game, seat: Seat, entered: Outcomes) -> pb.View:
    if seat.kind == "bot":
        return _versioned(pb.View(closing=pb.Closing()))
    payments = pay_team(game, entered)
    closing = _closing(study, payments[seat])
    closing.ranking.extend(_ranking(study, game, seat, game.outcomes_due(entered), payments))
    closing.outcomes_awaited = len(outcomes_awaited(game, entered))
    closing.may_change = bool(study.settings.questions)
    closing.report = f"/report/{game.report_key}" if study.settings.share_report else ""
    return _versioned(pb.View(closing=closing))


def _versioned(view: pb.View, deadline: float = 0, seconds_left: float = 0) -> pb.View:
    """Set a view's clock and version. The version is a digest of the view, so an open page misses no change."""
    digest = sha256(view.SerializeToString(deterministic=True) + repr(deadline).encode())
    view.version = digest.hexdigest()[:16]
    view.seconds_left = seconds_left
    return view


def _show_bot(turn: pb.Turn, game: Game) -> None:
    if turn.stage == "collecting":
        turn.firsts.values.extend(game.firsts(game.players, turn.round))
    if turn.phase == "interaction":
        for number in range(1, game.settings.training_rounds + 1):
            turn.training.add(values=game.firsts(game.players, number).tolist())


def _show_player(turn: pb.Turn, study: Study, game: Game, seat: Seat) -> None:
    turn.indicator = seat.indicator or ""
    if turn.stage == "briefing":
        return
    if (reading := game.reading(seat, turn.round)) is not None:
        turn.reading = reading
    else:
        turn.question = study.settings.questions[turn.round - 1].text
    if turn.phase == "interaction" and turn.stage in ("revise", "feedback"):
        turn.others.extend(_teammate(study, game, other) for other in game.seen_by(seat, turn.round))


def _show_outcome(turn: pb.Turn, game: Game, seat: Seat, outcomes: Outcomes) -> None:
    if (outcome := outcomes.get(turn.round)) is not None:
        turn.outcome = outcome
        turn.round_score = round_score(game, seat, turn.round, outcome)
    if (so_far := score(game, seat, game.step.phase, outcomes)) is not None:
        turn.score = so_far


def _teammate(study: Study, game: Game, seat: Seat) -> pb.Teammate:
    kind = "" if study.settings.bots.blind else seat.kind
    first = game.first(seat, game.step.round)
    # Whole percents, as the slider gives them. More digits would give a program away.
    forecast = None if first is None else round(first, 2)
    return pb.Teammate(name=_name(study, game, seat), kind=kind, forecast=forecast)


def _name(study: Study, game: Game, seat: Seat) -> str:
    """Return a seat's name, never a Prolific id. A blind study shows no names, or the nameless would stand out."""
    chosen = study.players[seat.player].name if seat.player and not study.settings.bots.blind else ""
    if not chosen:
        return f"Player {seat.place}"
    names = [as_seen(study.players[other.player].name) for other in game.players if other.player]
    return chosen if names.count(as_seen(chosen)) == 1 else f"{chosen} ({seat.place})"


def _closing(study: Study, payment: Payment) -> pb.Closing:
    terms = study.settings.payments
    base, bonus = (
        f"{money:.2f} {terms.currency}" if terms.show and money is not None else ""
        for money in (payment.base, payment.bonus)
    )
    return pb.Closing(ending=payment.ending, code=study.codes[payment.ending], base=base, bonus=bonus)


def _ranking(
    study: Study, game: Game, own: Seat, outcomes: Outcomes, payments: dict[Seat, Payment]
) -> list[pb.Placing]:
    seats = game.players + (game.bots(game.step.round) if game.step.phase == "interaction" else [])
    scores = final_scores(game, seats, outcomes)
    ranked, names = ranks(scores), {seat.place: _name(study, game, seat) for seat in game.players}
    return [
        pb.Placing(
            name=_name(study, game, seat),
            kind=seat.kind,
            you=seat == own,
            rank=ranked.get(seat),
            score=scores.get(seat),
            in_place_of=names.get(seat.place, "") if seat.kind == "bot" else "",
            bonus_rank=payments[seat].rank if seat in payments else None,
        )
        for seat in sorted(seats, key=lambda seat: (ranked.get(seat, 0), seat.place))
    ]
