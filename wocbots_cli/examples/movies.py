"""`wocbots movies`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo


def movies(
    tmdb: Annotated[Path, Argument(help="TMDb's tmdb_5000_movies.csv.")],
    movielens: Annotated[Path, Argument(help="The unpacked MovieLens folder.")],
    out: Annotated[Path | None, Option(help="Write here instead of to standard output.")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The encoding of the lists of films, if it is not Unicode.")
    ] = None,
    keep_revenue: Annotated[
        bool, Option("--keep-revenue", help="Add revenue, which gives the outcome away, for a sanity check.")
    ] = False,
    unknown_revenue_fails: Annotated[
        bool,
        Option("--unknown-revenue-fails", help="Count films of unknown revenue as failures, not drop them."),
    ] = False,
) -> None:
    """Build the WoC-Bots paper's table of films from the TMDb and MovieLens downloads.

    TMDb's file is on Kaggle, for non-commercial use with attribution. The MovieLens folder may be ml-latest-small, or
    MovieLens 20M, which the paper used. Each download comes under its own terms.

    `id` is TMDb's id. `release_year`, `budget`, `runtime` and the columns that begin `tmdb_` come from TMDb. Those that
    begin `ml_` are MovieLens's ratings, doubled to be out of 10. `vote_average` and `vote_count` combine both sources.
    `genre_1` and `genre_2` are the first two genres on which the sources agree. `outcome` is 1 if the film earned over
    twice its budget, and otherwise 0.

    \b
    Example:
      wocbots movies tmdb_5000_movies.csv ml-latest-small --out movies.csv
    """
    from wocbots.data.movie_table import build_movies
    from wocbots.data.writing import write_csv

    built = build_movies(
        tmdb,
        movielens,
        encoding=encoding,
        keep_revenue=keep_revenue,
        unknown_revenue_fails=unknown_revenue_fails,
    )
    for step, count in built.counts.items():
        echo(f"{count:>7,} films {step}", err=True)
    echo(f"{built.table['outcome'].mean():>7.1%} of them earned over twice their budget", err=True)
    echo("Votes and popularity were measured after release, so this is no forecast made before it.", err=True)
    write_csv([built.table], out)
