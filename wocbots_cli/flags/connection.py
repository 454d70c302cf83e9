"""Opening the SOURCE of a command, and telling the user what was odd about its verdicts."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots.errors import InputError
from wocbots_cli.flags.groups import Certs, flag_group

if TYPE_CHECKING:
    import pandas as pd

    from wocbots.client.base import CrowdSource
    from wocbots.client.remote import Client


@dataclass(frozen=True)
class Connection:
    certs: Certs = None
    timeout: Annotated[
        float, Option(min=0.1, metavar="SECONDS", help="How long to wait for an aggregator's answer.")
    ] = 60

    def open(self, name: str) -> "CrowdSource":
        from wocbots.client.local import LocalCrowd

        if name.startswith("grpc://"):
            return self.client(name)
        if name.rpartition(":")[2].isdigit() and not Path(name).exists():
            raise InputError(
                f"There is no crowd file at {name}. For an aggregator, write grpc://{name.split('//')[-1]}."
            )
        return LocalCrowd(Path(name))

    def client(self, address: str) -> "Client":
        from wocbots.client.remote import Client

        return Client(address, certs=self.certs, timeout=self.timeout)


asks_a_crowd = flag_group("connection", Connection)


class Remarks:
    """Counts what a user should know about verdicts as they go by."""

    def __init__(self) -> None:
        self._rows = 0
        self._lacks_id = ""
        self._undecided = 0
        self._absent: Counter[str] = Counter()
        self._filled: Counter[str] = Counter()
        self._unseen: Counter[str] = Counter()

    def count(self, verdicts: "pd.DataFrame") -> "pd.DataFrame":
        self._rows += len(verdicts)
        self._lacks_id = verdicts.attrs["lacks_id"]
        self._undecided += int(verdicts["probability"].isna().sum())
        self._filled.update(verdicts.attrs["filled"])
        self._unseen.update(verdicts.attrs["unseen"])
        self._absent.update(
            {str(who): rows for who, rows in verdicts["absent"].value_counts().items() if who}
        )
        return verdicts

    def lines(self) -> list[str]:
        from wocbots.reports.terminal import printable, unseen_text

        lines = [unseen_text(name, cells) for name, cells in self._unseen.items()]
        lines += [f'Every cell of "{name}" is blank.' for name, filled in self._filled.items() if not filled]
        if self._lacks_id:
            lines.append(f'There is no column "{self._lacks_id}", so these verdicts can take no outcomes.')
        for commonest, _ in self._absent.most_common(1):
            lines.append(
                f"Agents sat out {self._absent.total():,} of {self._rows:,} rows, most often: {commonest[:200]}"
            )
        return [
            *map(printable, lines),
            *[f"{self._undecided:,} rows got no verdict."] * bool(self._undecided),
        ]
