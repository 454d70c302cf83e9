"""Opening the SOURCE of a command."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots.errors import InputError
from wocbots_cli.flags.groups import FlagGroup
from wocbots_cli.flags.parameters import Certs, Question
from wocbots_cli.output import progress_if_needed

if TYPE_CHECKING:
    from wocbots.client.base import CrowdSource
    from wocbots.client.remote import Client
    from wocbots.store.location import Location


@dataclass(frozen=True)
class ConnectionFlags:
    certs: Certs = None
    timeout: Annotated[
        float, Option(min=0.1, metavar="SECONDS", help="How long to wait for an aggregator's answer.")
    ] = 60
    question: Question = None

    def open(self, name: str) -> "CrowdSource":
        if name.startswith("grpc://"):
            return self.client(name)
        from wocbots.client.local import LocalCrowd  # which loads a whole aggregator
        from wocbots.store.location import locate, looks_like_a_database

        is_address = name.rpartition(":")[2].isdigit() and not (looks_like_a_database(name) or "@" in name)
        if is_address and not Path(name).exists():
            raise InputError(
                f"There is no crowd file at {name}. For an aggregator, write grpc://{name.split('//')[-1]}."
            )
        return LocalCrowd(locate(name), self.question)

    def client(self, address: str) -> "Client":
        from wocbots.client.remote import Client

        progress = progress_if_needed()
        return Client(
            address, certs=self.certs, timeout=self.timeout, question=self.question, progress=progress
        )


Connection = Annotated[ConnectionFlags, FlagGroup(ConnectionFlags)]
WholeCrowdConnection = Annotated[ConnectionFlags, FlagGroup(ConnectionFlags, without=["question"])]


def party_state(source: str) -> "Location | None":
    """Return where a party's models are, if SOURCE names those and not a crowd."""
    if source.startswith("grpc://"):
        return None
    from wocbots.store.location import locate
    from wocbots.store.party.store import is_model_file

    return location if is_model_file(location := locate(source)) else None
