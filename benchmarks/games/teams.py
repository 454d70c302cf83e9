"""Many teams at once: how soon answers are acknowledged, and whether all of them are stored.

    python -m benchmarks.games.teams [--teams 30] [--think 0.3 2] [--drafts 0]

The game and the bot run as their own processes. Every seat makes the calls that a browser makes, over HTTP,
and answers after a random pause, which by default is much shorter than a person's. With --drafts, it first tells
the service that many times where its slider stands, as a page does each time the player lets go of it.
"""

import argparse
import json
import random
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from wocbots.games.study_file import opened_study
from wocbots.launch.ports import reserve
from wocbots.launch.processes import Processes
from wocbots.rpc.address import Address

SEATS, TRAINING, INTERACTION = 10, 16, 8
ANY_PORT = "127.0.0.1:0"
SETTINGS = f"""
rounds = {{ training = {TRAINING}, interaction = {INTERACTION} }}
timers = {{ briefing = 5, feedback = 0.5 }}
"""


class HttpPlayer:
    """Like a browser, it keeps watching on one connection while it answers on another."""

    def __init__(self, address: str, think: tuple[float, float], drafts: int, seed: int) -> None:
        self.watching, self.answering = (HTTPConnection(address, timeout=60) for _ in range(2))
        self.headers = {
            "Authorization": f"Bearer {secrets.token_urlsafe()}",
            "Content-Type": "application/json",
        }
        self.think = think
        self.drafts = drafts
        self.random = random.Random(seed)

    def play(self) -> list[float]:
        """The seconds that each answer waited for its acknowledgement."""
        self.call(self.answering, "/api/enter", {"consent": True})
        view, answers = {"version": ""}, []
        with ThreadPoolExecutor(1) as thread:
            while "closing" not in view:
                last, view = view, self.call(self.watching, f"/api/watch?after={view['version']}")
                if view["version"] != last["version"] and view.get("turn", {}).get("asked"):
                    answers.append(thread.submit(self.answer, view["turn"]))
        return [answer.result() for answer in answers]

    def answer(self, turn: dict) -> float:
        time.sleep(self.random.uniform(*self.think))
        forecast = round(0.2 + 0.6 * turn["reading"] + self.random.uniform(-0.15, 0.15), 2)
        body = {key: turn[key] for key in ("seat", "round", "stage")} | {"forecast": forecast}
        for number in range(self.drafts):
            self.call(self.answering, "/api/draft", body | {"number": number})
        sent = time.perf_counter()
        self.call(self.answering, "/api/answer", body)
        return time.perf_counter() - sent

    def call(self, connection: HTTPConnection, path: str, body: dict | None = None) -> dict:
        connection.request("POST" if body else "GET", path, body and json.dumps(body).encode(), self.headers)
        response = connection.getresponse()
        content = json.load(response)
        if response.status != 200:
            raise RuntimeError(f"{path}: {content}")
        return content


def run(folder: Path, teams: int, think: tuple[float, float], drafts: int) -> None:
    store, settings = folder / "study.db", folder / "study.toml"
    settings.write_text(f"{SETTINGS}recruiting = {{ teams = {teams} }}")
    with Processes() as processes, ThreadPoolExecutor(teams * SEATS) as threads:
        address = str(reserve(Address.parse(ANY_PORT)))
        flags = ("--store", store, "--settings", settings, "--web", address, "--listen", ANY_PORT)
        game = processes.start("game", "serve", "game", *flags)
        print(
            "The bot serves at",
            processes.start("bot", "serve", "bot", "--game", game.address, "--listen", ANY_PORT).address,
        )
        service, began = psutil.Process(game.process.pid), time.perf_counter()
        service.cpu_percent()
        players = [HttpPlayer(address, think, drafts, seed) for seed in range(teams * SEATS)]
        waits = 1000 * np.concatenate(list(threads.map(HttpPlayer.play, players)))
        seconds, load, megabytes = (
            time.perf_counter() - began,
            service.cpu_percent(),
            service.memory_info().rss / 1e6,
        )
    print(
        f"{teams} teams, {len(players)} players, {len(waits) / seconds:.0f} answers a second for {seconds:.0f} s"
    )
    print(f"Acknowledged within 200 ms: {np.mean(waits <= 200):.1%}")
    print(
        "Median {:.1f} ms, 95% {:.1f} ms, 99% {:.1f} ms, slowest {:.0f} ms".format(
            *np.percentile(waits, (50, 95, 99, 100))
        )
    )
    print(f"Game service: {load:.0f}% of a core, {megabytes:.0f} MB")
    print_stored(store, len(waits), teams)


def print_stored(store: Path, acknowledged: int, teams: int) -> None:
    with opened_study(store) as opened:
        by_bot = [
            slot.stage == "collecting" for game in opened.study().games.values() for slot in game.answers
        ]
    asked = teams * SEATS * (TRAINING + 2 * INTERACTION)
    print(f"Players' answers: {asked:,} asked, {acknowledged:,} acknowledged, {by_bot.count(False):,} stored")
    print(f"Bots' answers: {teams * INTERACTION} asked, {by_bot.count(True)} stored")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--teams", type=int, default=30)
    parser.add_argument(
        "--think", type=float, nargs=2, default=(0.3, 2), metavar=("LEAST", "MOST"), help="seconds"
    )
    parser.add_argument("--drafts", type=int, default=0, help="before each answer")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        run(Path(folder), options.teams, options.think, options.drafts)
