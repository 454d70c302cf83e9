"""`wocbots releases` and `wocbots promote`."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from wocbots.data.escaping import printable
from wocbots_cli.flags.connection import Connection
from wocbots_cli.flags.parameters import Json, SourceArgument
from wocbots_cli.output import print_json, print_result


def releases(
    source: SourceArgument,
    in_full: Annotated[bool, Option("--all", help="Give every reweighting a line of its own.")] = False,
    as_json: Json = False,
    *,
    connection: Connection,
) -> None:
    """List the releases, oldest first: who changed what and when, and when each went live.

    \b
    Example:
      wocbots releases grpc://127.0.0.1:50051
    """
    from wocbots.reports.records import releases_text

    with connection.open(source) as crowd:
        found = crowd.releases()
    print_result(found, partial(releases_text, source=source, in_full=in_full), as_json)


def promote(
    source: SourceArgument,
    release: Annotated[
        int, Argument(metavar="N", help="Its number, from `wocbots releases`. It needs no --question.")
    ],
    as_json: Json = False,
    *,
    connection: Connection,
) -> None:
    """Make a release the live one, for every party at once. To roll back, promote an older release.

    Nothing changes if a party lacks the model that the release needs, or is away and needs another model. To go back to
    before a `remove`, start that party's node first. A party that the release leaves out becomes a newcomer, so stop
    its node if the next `train` should not take it in.

    A release lacks the outcomes that came while it was not live. The next report of outcomes makes them all count
    again, and so ends a rollback of weights. To keep old weights live, start the aggregator with --approve-changes.

    If the release needs agents of a crowd file that no node serves now, stop the crowd, promote the release in the
    file, and start the crowd again.

    \b
    Example:
      wocbots promote grpc://127.0.0.1:50051 2
    """
    from wocbots.reports.terminal import command

    with connection.open(source) as crowd:
        previous, now = crowd.promote(release), crowd.status(release)
    which = f' of "{printable(now.question)}"' if len(now.questions) > 1 else ""
    if as_json:
        print_json({"release": release, "previous": previous or None})
    elif previous == release:
        print(f"Release {release}{which} was live already.")
    elif previous:
        print(f"Release {release}{which} is live. To go back, run {command('promote', source, previous)}.")
    else:
        print(f"Release {release}{which} is live.")
