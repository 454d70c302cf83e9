"""A MovieLens download, reduced to one row for each film."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from wocbots.data.columns.column import Column
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import require_columns
from wocbots.data.read.options import AUTOMATIC, ReadOptions
from wocbots.data.read.reading import read_batches, read_table
from wocbots.errors import InputError

_RATINGS_AT_A_TIME = 1_000_000
_TMDB_GENRES = {"Children": "Family", "Musical": "Music", "Sci-Fi": "Science Fiction"}


def read_movielens(folder: Path, options: ReadOptions = AUTOMATIC) -> pd.DataFrame:
    """Return `ml_vote_average` (out of 10), `ml_vote_count` and the set `ml_genres`, indexed by TMDb id."""
    links = _numbers(read_table(_find(folder, "link")), "movieId", "tmdbId").dropna()
    genres = _read_genres(_find(folder, "movie"), options)
    films = links.join(genres, on="movieId").join(_read_votes(_find(folder, "rating")), on="movieId")
    most_rated_first = films.sort_values("ml_vote_count", ascending=False, kind="stable")
    return most_rated_first.drop_duplicates("tmdbId").set_index("tmdbId").drop(columns="movieId")


def _find(folder: Path, noun: str) -> Path:
    """Return a file's path. GroupLens names its files in the plural, and Kaggle's copy in the singular."""
    for path in (folder / f"{noun}s.csv", folder / f"{noun}.csv"):
        if path.is_file():
            return path
    raise InputError(f"{folder} holds no {noun}s.csv or {noun}.csv. Name the unpacked MovieLens folder.")


def _read_genres(path: Path, options: ReadOptions) -> "pd.Series[str]":
    table = require_columns(read_table(path, options), ["movieId", "genres"], "MovieLens's list of films")
    genres = [{_TMDB_GENRES.get(name, name) for name in cell.split("|")} for cell in table["genres"]]
    return pd.Series(genres, _numbers(table, "movieId")["movieId"], name="ml_genres")


def _read_votes(path: Path) -> pd.DataFrame:
    """Return each film's mean vote and count. Running totals keep memory from growing with the ratings."""
    totals = pd.DataFrame({"sum": [], "count": []})
    for batch in _read_ratings(path):
        totals = totals.add(batch.groupby("movieId")["rating"].agg(["sum", "count"]), fill_value=0)
    stars = totals["sum"] / totals["count"]
    return pd.DataFrame({"ml_vote_average": 2 * stars, "ml_vote_count": totals["count"]})


def _read_ratings(path: Path) -> Iterator[pd.DataFrame]:
    """Yield batches of ratings, read straight as numbers: there are tens of millions, and nobody has edited them."""
    names = ["movieId", "rating"]
    require_columns(next(read_batches(path, AUTOMATIC, 1)), names, "MovieLens's ratings")
    try:
        with pd.read_csv(path, usecols=names, dtype=float, chunksize=_RATINGS_AT_A_TIME) as batches:
            yield from batches
    except ValueError as error:
        raise InputError(
            f"{path.name} is not as MovieLens publishes it ({error}). Fetch it again."
        ) from error


def _numbers(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    table = require_columns(table, names, "the MovieLens file of that name")
    return pd.DataFrame(parse(table, [Column(name, "number") for name in names]))
