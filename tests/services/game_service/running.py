"""A game service and a bot as real processes, and a player who makes the page's calls."""

import secrets
import subprocess
import sys
import time

import httpx

from tests.cluster import free_address

PASSWORD = "correct horse battery"


def wocbots(*arguments):
    command = [sys.executable, "-m", "wocbots_cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


class Services:
    """The addresses stay the same across restarts."""

    def __init__(self, processes, folder, toml):
        self.processes = processes
        self.store, self.settings, self.password = (folder / name for name in ("s.db", "s.toml", "password"))
        self.settings.write_text(toml)
        self.password.write_text(PASSWORD)
        self.web, self.grpc = free_address(), free_address()
        self.url = f"http://{self.web}"

    def start_game(self, *flags):
        self.game = self.processes.start(
            *("game", "serve", "game", "--store", self.store, "--settings", self.settings),
            *("--web", self.web, "--listen", self.grpc, "--password-file", self.password, *flags),
        )
        assert self.game.address == self.grpc

    def start_bot(self, *flags):
        self.bot = self.processes.start(
            "bot", "serve", "bot", "--game", self.grpc, "--listen", "127.0.0.1:0", *flags
        )

    def researcher(self):
        client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        assert client.post("/login", data={"password": PASSWORD}).status_code == 303
        return client


class WebPlayer:
    def __init__(self, url):
        self.token = secrets.token_urlsafe(24)
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=30, trust_env=False)

    def enter(self, **fields):
        return self.http.post("/api/enter", json={"consent": True, **fields})

    def view(self, after=""):
        return self.http.get("/api/watch", params={"after": after}).raise_for_status().json()

    def until(self, condition):
        view, deadline = self.view(), time.monotonic() + 60
        while not condition(view):
            assert time.monotonic() < deadline, view
            view = self.view(view["version"])
        return view

    def next_turn(self):
        """The next that asks for an answer, or None once the game is over."""
        return self.until(lambda view: "closing" in view or view.get("turn", {}).get("asked")).get("turn")

    def answer(self, turn, forecast, **changes):
        slot = {key: turn[key] for key in ("seat", "round", "stage")}
        return self.http.post("/api/answer", json={**slot, "forecast": forecast, **changes})
