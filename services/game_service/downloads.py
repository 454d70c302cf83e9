"""The files that the pages offer. `wocbots game` commands make them, so that no game waits on pandas or torch."""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from cachetools import LRUCache

from wocbots.errors import StateError
from wocbots.games.rules.game import Outcomes

REPORTS_KEPT = 32


class Downloads:
    def __init__(self, store: Path, gamma: float) -> None:
        self._gamma = gamma
        self._store = store.resolve()
        self._one_report_at_a_time = asyncio.Lock()
        self._team_reports: LRUCache[object, bytes] = LRUCache(REPORTS_KEPT)

    async def table(self, command: Literal["export", "payments"]) -> bytes:
        return await _game_command(command, self._store)

    async def report(self, team: str | None) -> bytes:
        """Return the report on the whole study, with a close look at one team."""
        flags = [f"--team={team}"] if team else []
        async with self._one_report_at_a_time:
            return await _game_command("report", self._store, "--out=-", *flags)

    async def team_report(self, team: str, entered: Outcomes) -> bytes:
        """Return the report on one team alone. Its game is over, so the report is cached until the outcomes change."""
        key = team, frozenset(entered.items())
        async with self._one_report_at_a_time:
            if key not in self._team_reports:
                with TemporaryDirectory() as folder:
                    records, gamma = Path(folder, "records.csv"), f"--gamma={self._gamma}"
                    await _game_command("export", self._store, "--out", records, "--team", team)
                    self._team_reports[key] = await _game_command("report", records, "--out=-", gamma)
            return self._team_reports[key]


async def _game_command(*arguments: str | Path) -> bytes:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", "wocbots_cli", "game", *arguments, stdout=pipe, stderr=pipe
    )
    try:
        output, notes = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise StateError(notes.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: "))
    return output
