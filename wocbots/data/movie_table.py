"""The table of the WoC-Bots paper: did a film earn over twice its budget? Built from TMDb and MovieLens."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wocbots.data.columns.column import Column
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import require_columns
from wocbots.data.read.options import AUTOMATIC, ReadOptions
from wocbots.data.read.reading import read_batches, read_table
from wocbots.errors import InputError

_TMDB_NUMBERS = ("id", "budget", "revenue", "popularity", "runtime", "vote_average", "vote_count")
_VOTES = ["tmdb_vote_average", "tmdb_vote_count", "ml_vote_average", "ml_vote_count"]
_MEASURES = ["release_year", "budget", "tmdb_popularity", "runtime", *_VOTES, "vote_average", "vote_count"]
_COUNTS = ("tmdb_vote_count", "ml_vote_count", "vote_count")
_WHOLE = ("id", "release_year", "budget", "revenue", "runtime", *_COUNTS)
_RATINGS_AT_A_TIME = 1_000_000
_TMDB_GENRES = {"Children": "Family", "Musical": "Music", "Sci-Fi": "Science Fiction"}


@dataclass(frozen=True)
class Movies:
    table: pd.DataFrame
    counts: dict[str, int]  # the films left after each step, in order


def build_movies(
    tmdb: Path,
    movielens: Path,
    *,
    encoding: str | None = None,
    keep_revenue: bool = False,
    unknown_revenue_fails: bool = False,
) -> Movies:
    """Build the table, with a row for each film in order of TMDb id. A budget or revenue of zero is unknown."""
    options = ReadOptions(encoding=encoding)
    steps = {"in TMDb": (films := _read_tmdb(tmdb, options))}
    steps["also in MovieLens"] = films = films.join(_read_movielens(movielens, options), on="id", how="inner")
    steps["with a budget"] = films = films[films["budget"] > 0]
    if not unknown_revenue_fails:
        steps["with a revenue"] = films = films[films["revenue"] > 0]
    steps["with every value"] = films = _with_pooled_votes(films).dropna(subset=[*_MEASURES, "ml_genres"])
    counts = {step: len(left) for step, left in steps.items()}
    if films.empty:
        emptied = next(step for step, count in counts.items() if not count)
        raise InputError(f'No film is left at the step "{emptied}". Check that both downloads are whole.')
    extra = ["revenue"] if keep_revenue else []
    return Movies(
        _with_genres_and_outcome(films)[["id", *_MEASURES, "genre_1", "genre_2", *extra, "outcome"]], counts
    )


def _read_tmdb(path: Path, options: ReadOptions) -> pd.DataFrame:
    names = [*_TMDB_NUMBERS, "release_date", "genres"]
    table = require_columns(read_table(path, options), names, "TMDb's tmdb_5000_movies.csv")
    columns = [*(Column(name, "number") for name in _TMDB_NUMBERS), Column("release_date", "date")]
    films = pd.DataFrame(parse(table, columns)).fillna({"revenue": 0})
    films["release_year"] = pd.to_datetime(films["release_date"], unit="D").dt.year
    films["tmdb_genres"] = table["genres"].map(_genre_names)
    prefixed = {name: f"tmdb_{name}" for name in ("popularity", "vote_average", "vote_count")}
    return films.rename(columns=prefixed)


def _genre_names(cell: str) -> list[str]:
    try:
        return [genre["name"] for genre in json.loads(cell or "[]")]
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"TMDb's genres should be a JSON list of names, not {cell!r:.60}.") from error


def _with_pooled_votes(films: pd.DataFrame) -> pd.DataFrame:
    votes = films["tmdb_vote_count"] + films["ml_vote_count"]
    points = sum(films[f"{site}_vote_average"] * films[f"{site}_vote_count"] for site in ("tmdb", "ml"))
    return films.assign(vote_average=points / votes, vote_count=votes)


def _with_genres_and_outcome(films: pd.DataFrame) -> pd.DataFrame:
    films[["genre_1", "genre_2"]] = list(map(_two_agreed_genres, films["tmdb_genres"], films["ml_genres"]))
    films["outcome"] = (films["revenue"] > 2 * films["budget"]).astype(int)
    return films.round(6).astype(dict.fromkeys(_WHOLE, int)).sort_values("id", ignore_index=True)


def _two_agreed_genres(tmdb: list[str], movielens: set[str]) -> list[str]:
    return [*(genre for genre in tmdb if genre in movielens), "none", "none"][:2]


def _read_movielens(folder: Path, options: ReadOptions = AUTOMATIC) -> pd.DataFrame:
    """Return `ml_vote_average` (out of 10), `ml_vote_count` and the set `ml_genres`, indexed by TMDb id."""
    links = _numbers(read_table(_movielens_file(folder, "link")), "movieId", "tmdbId").dropna()
    genres = _read_genres(_movielens_file(folder, "movie"), options)
    films = links.join(genres, on="movieId").join(
        _read_votes(_movielens_file(folder, "rating")), on="movieId"
    )
    most_rated_first = films.sort_values("ml_vote_count", ascending=False, kind="stable")
    return most_rated_first.drop_duplicates("tmdbId").set_index("tmdbId").drop(columns="movieId")


def _movielens_file(folder: Path, noun: str) -> Path:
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
