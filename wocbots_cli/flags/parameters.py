"""Single arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

SourceArgument = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="A crowd file, a crowd as postgresql://..., or an aggregator as grpc://HOST:PORT. "
        "Put commas between several aggregators.",
    ),
]
Aggregator = Annotated[
    str, Argument(metavar="grpc://HOST:PORT", help="The aggregator, or several with commas between them.")
]
ModelFile = Annotated[
    str,
    Argument(
        metavar="STATE",
        help="The party's NAME.models, beside its data or in --state, or its postgresql:// state.",
    ),
]
Data = Annotated[Path, Argument(metavar="DATA", help="The table; - is standard input.")]
Certs = Annotated[
    Path | None,
    Option(metavar="DIR", envvar="WOCBOTS_CERTS", help="A bundle, for mutual TLS. See `wocbots certs`."),
]
Authority = Annotated[Path, Option("--dir", metavar="DIR", help="The authority's folder.")]
BundleName = Annotated[str, Argument(metavar="NAME", help="Up to 40 small letters, digits and hyphens.")]
Id = Annotated[str | None, Option("--id", metavar="COL", help="The column that identifies a row.")]
Weight = Annotated[
    str | None,
    Option("--weight", metavar="COL", help="The column that says how many cases each row stands for."),
]
LabelColumn = Annotated[
    str | None, Option("--target", metavar="COL", help="The column of labels, if it has another name here.")
]
Question = Annotated[
    str | None,
    Option("--question", metavar="NAME", help="The question that this is about.  [default: the first]"),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Threshold = Annotated[
    float | None,
    Option(
        metavar="P", help="The least probability that gives the positive label.  [default: the release's]"
    ),
]
Reasons = Annotated[
    int, Option(metavar="N", help="Give up to N reasons for a verdict, strongest first.", show_default=False)
]
Release = Annotated[int | None, Option(metavar="N", help="Ask this release, as a what-if.")]
Without = Annotated[
    list[str] | None, Option(metavar="AGENT|PARTY|COLUMN", help="Leave these agents out. May be repeated.")
]
Row = Annotated[str | None, Option(metavar="ID", help="List only the records of this id.")]
Since = Annotated[
    str | None,
    Option(metavar="DATE", help="From this day or time: 2030-01-31 (in UTC), or 2030-01-31T09:30+01:00."),
]
Until = Annotated[str | None, Option(metavar="DATE", help="To the end of this day, or up to this time.")]
