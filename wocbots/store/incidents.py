"""Misconduct on record: relays that were altered, and names that are shut out."""

from collections.abc import Iterable

from sqlite_utils import Database

from wocbots.crowd.agent import Agent


class Incidents:
    """The caller holds the transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_forgeries(self, forgeries: Iterable[tuple[Agent, str]]) -> None:
        """Each is an agent that passed on an altered opinion in one round, and the agent that says so."""
        for forger, witness in forgeries:
            self._database.execute(
                "INSERT INTO forgeries VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET rounds = rounds + 1",
                [forger.name, forger.version, witness],
            )

    def forgeries_by(self, agent: Agent) -> dict[str, int]:
        """For each witness, the number of rounds."""
        rows = self._database.table("forgeries").rows_where(
            "agent = ? AND version = ?", [agent.name, agent.version]
        )
        return {row["witness"]: row["rounds"] for row in rows}

    def shut_out(self) -> set[str]:
        return {row["name"] for row in self._database.table("shut_out").rows}

    def set_shut_out(self, name: str, shut: bool) -> None:
        self._database.table("shut_out").delete_where("name = ?", [name])
        if shut:
            self._database.table("shut_out").insert({"name": name})
