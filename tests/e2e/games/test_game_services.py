"""The game and the bot as processes under mutual TLS. The tests share them, and each plays its own team."""

import math
from datetime import UTC, datetime, timedelta

import grpc
import httpx
import numpy as np
import pytest

from tests.services.game_service.running import Services, WebPlayer
from wocbots.access import Identity
from wocbots.games.exports import records_table
from wocbots.games.simulation import Design, draw_team
from wocbots.games.study_file import read_study
from wocbots.launch.certificates import issue, make_authority
from wocbots.launch.processes import Processes
from wocbots.rpc.address import Address
from wocbots.rpc.channels import open_channel
from wocbots.rpc.security.tls import load_bundle
from wocbots.v1 import bot_pb2, game_pb2
from wocbots.v1.bot_pb2_grpc import BotServiceStub
from wocbots.v1.game_pb2_grpc import GameServiceStub

SETTINGS = """
team.groups = [2, 1]
rounds = { training = 6, interaction = 3 }
timers = { briefing = 0.01, first = 60, revise = 60, feedback = 0.01, bots = 60, wait_for_absent = true }
bots = { treatments = ["sources"], sources = 1 }
"""


@pytest.fixture(scope="module")
def certs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certs")
    make_authority(folder)
    for name, role in (("game", "service"), ("bot", "service"), ("lab", "operator")):
        issue(folder, Identity(name, role), folder / name, datetime.now(UTC) + timedelta(1))
    return folder


@pytest.fixture(scope="module")
def services(tmp_path_factory, certs):
    with Processes() as processes:
        running = Services(processes, tmp_path_factory.mktemp("study"), SETTINGS)
        running.start_bot("--certs", certs / "bot")
        running.start_game("--certs", certs / "game")
        yield running
    assert (running.game.process.returncode, running.bot.process.returncode) == (0, 0), (
        "SIGTERM stops them cleanly"
    )


def as_operator(certs, address, service):
    return open_channel(Address.parse(address), load_bundle(certs / "lab"), f"{service}.service.wocbots")


def new_team(services, prefix):
    players = {f"{prefix}{number}": WebPlayer(services.url) for number in range(3)}
    for name, player in players.items():
        assert player.enter(name=name).json() == {"admitted": True}
    return players


def rows_of(services, players):
    study = read_study(services.store)
    records = records_table(study, study.games.values())
    return records[records["team"].isin(records.loc[records["player"].isin(players), "team"])]


def test_play_resumes_after_kill_9_and_no_acknowledged_answer_is_lost(services, certs):
    players, acknowledged = new_team(services, "killed"), {}
    while all(turns := {name: player.next_turn() for name, player in players.items()}.values()):
        for (name, player), turn in zip(players.items(), turns, strict=True):
            moment = name, turn["round"], turn["stage"]
            if moment == ("killed2", 8, "first"):
                services.bot.process.kill()
                services.start_bot("--certs", certs / "bot")
            forecast = round(turn["round"] % 4 / 5 + turn["seat"] / 20 + (turn["stage"] == "revise") / 10, 2)
            acknowledged[moment] = player.answer(turn, forecast).json()["forecast"]
            if moment == ("killed0", 8, "revise"):
                services.game.process.kill()
                services.game.process.wait()
                services.start_game("--certs", certs / "game")
                assert player.view()["turn"]["final"] == forecast

    rows = rows_of(services, players).rename(columns={"final": "revise"})
    stored = (
        rows[rows["kind"] == "person"].set_index(["player", "round"])[["first", "revise"]].stack().dropna()
    )
    assert len(acknowledged) == 3 * (6 + 2 * 3)
    assert stored.to_dict() == acknowledged
    assert rows.dropna(subset="first").query("kind == 'bot'")["round"].tolist() == [7, 8, 9]


def test_a_collapsed_vae_is_reported_and_not_played(services):
    players = new_team(services, "constant").values()
    while all(turns := [player.next_turn() for player in players]):
        for player, turn in zip(players, turns, strict=True):
            assert all(other["kind"] == "person" for other in turn["others"])
            player.answer(turn, 0.5).raise_for_status()
    assert "The VAE has nothing to learn from" in services.researcher().get("/admin").text


def test_bad_answers_get_a_status_and_a_message(services):
    player, *_ = new_team(services, "careless").values()
    turn = player.next_turn()
    for forecast, changes, status in [
        (1.5, {}, 400),
        ("0.5", {}, 400),
        (None, {}, 400),
        (True, {}, 400),
        (0.5, {"seat": 2}, 403),
        (0.5, {"round": 2}, 409),
    ]:
        response = player.answer(turn, forecast, **changes)
        assert (response.status_code, list(response.json())) == (status, ["error"])
    assert WebPlayer(services.url).answer(turn, 0.5).status_code == 403
    assert WebPlayer(services.url).enter(consent=False).status_code == 400
    assert player.view()["turn"]["asked"]


@pytest.mark.parametrize(
    "request_line", ["GET ", "GET /records.csv", "GET /report", "POST /games", "POST /games/1/stopped"]
)
def test_the_researchers_pages_are_behind_the_login(services, request_line):
    method, _, path = request_line.partition(" ")
    response = httpx.request(method, f"{services.url}/admin{path}", trust_env=False)
    assert (response.status_code, response.headers["location"].partition("?")[0]) == (303, "/login")


def test_a_program_takes_a_seat_by_grpc_but_not_a_bots(services, certs):
    with as_operator(certs, services.grpc, "game") as channel:
        game, tokens = GameServiceStub(channel), [letter * 22 for letter in "abc"]
        for token in tokens:
            game.Enter(game_pb2.EnterRequest(token=token))
        view = game_pb2.View()
        while not view.turn.asked:
            view = game.Watch(game_pb2.WatchRequest(token=tokens[0], after=view.version)).view
        answer = game_pb2.AnswerRequest(token=tokens[0], seat=view.turn.seat, round=1, stage="first")
        with pytest.raises(grpc.RpcError, match="no forecast"):
            game.Answer(answer)
        answer.forecast = 0.25
        assert game.Answer(answer).forecast == 0.25
        with pytest.raises(grpc.RpcError, match="may not call TakeBotSeats"):
            game.TakeBotSeats(game_pb2.TakeBotSeatsRequest())


def test_the_bot_finds_the_groups_despite_a_silent_and_a_constant_player(services, certs):
    team = draw_team(Design(noise=0.05), np.random.default_rng(1))
    table = [game_pb2.Forecasts(values=[*row, math.nan, 0.5]) for row in team.firsts]
    recipe = game_pb2.BotRecipe(strategy="vae", gamma=2, sources=3)
    with as_operator(certs, services.bot.address, "bot") as channel:
        request = bot_pb2.ForecastRequest(recipe=recipe, training=table[:110], rounds=table[110:])
        response = BotServiceStub(channel).Forecast(request)
    indicators = [player.indicator for player in team.players]
    assert list(response.clusters) == [
        *({5: 0, 3: 1, 2: 2}[indicators.count(each)] for each in indicators),
        -1,
        -1,
    ]
    minority = team.firsts[110:, np.array(response.clusters[:10]) == 2].mean(axis=1)
    assert np.corrcoef(response.forecasts, minority)[0, 1] > 0.6
