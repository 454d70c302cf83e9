"""The flags of `serve agent` and `check` that say where a party's table is, and how its rows are found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from wocbots.data.read.options import ReadOptions
from wocbots.errors import InputError
from wocbots_cli.flags.groups import FlagGroup
from wocbots_cli.flags.parameters import Id

if TYPE_CHECKING:
    from wocbots.party.data.sources import PartyData

ExternalModel = Annotated[
    str | None, Option(metavar="MODULE:NAME", help="A scikit-learn classifier to give first opinions.")
]
Probability = Annotated[
    str | None, Option(metavar="COL", help="A column that holds the first opinions already.")
]


@dataclass(frozen=True)
class DataFlags:
    data: Annotated[
        str | None,
        Option(
            metavar="FILE|URL",
            help="A party's own table, or its postgresql:// database. Its cells stay here.",
        ),
    ] = None
    id_column: Id = None
    query: Annotated[str | None, Option(metavar="SQL", help="The SELECT that gives a database's rows.")] = (
        None
    )
    refresh: Annotated[
        float | None, Option(metavar="SECONDS", help="How often to run the query again.  [default: 60]")
    ] = None
    time: Annotated[
        str | None,
        Option(
            metavar="COL", help="The date from which each row is known. An id may then have several rows."
        ),
    ] = None
    max_age: Annotated[
        float | None,
        Option(metavar="DAYS", help="With --time, treat a row as absent once it is older than this."),
    ] = None
    accept_change: Annotated[
        bool,
        Option(
            "--accept-change", help="Take the data as it is at start-up, however unlike the last good copy."
        ),
    ] = False
    withdraw_columns: Annotated[
        bool,
        Option(
            "--withdraw-columns",
            help="Stop using the columns that this node is started without, even if the live release reads them. "
            "By default, earlier models keep their last values until seven days after the last such release was live.",
        ),
    ] = False

    def party_data(self, reading: ReadOptions) -> "PartyData":
        from wocbots.party.data.row_index import Dating
        from wocbots.party.data.sources import PartyData, source_at

        assert self.data and self.id_column
        if self.max_age is not None and not self.time:
            raise InputError("--max-age needs the date of each row. Name their column with --time.")
        source = source_at(self.data, reading, self.query, self.refresh)
        dating = Dating(self.time, self.max_age) if self.time else None
        return PartyData(source, self.id_column, dating, self.accept_change, self.withdraw_columns)


ServedData = Annotated[DataFlags, FlagGroup(DataFlags)]
CheckedData = Annotated[
    DataFlags, FlagGroup(DataFlags, without=["data", "refresh", "accept_change", "withdraw_columns"])
]
