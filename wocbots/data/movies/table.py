"""The table of the WoC-Bots paper: did a film earn over twice its budget? Built from TMDb and MovieLens."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wocbots.data.columns.column import Column
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import require_columns
from wocbots.data.movies.movielens import read_movielens
from wocbots.data.read.options import ReadOptions
from wocbots.data.read.reading import read_table
from wocbots.errors import InputError

_TMDB_NUMBERS = ("id", "budget", "revenue", "popularity", "runtime", "vote_average", "vote_count")
_VOTES = ["tmdb_vote_average", "tmdb_vote_count", "ml_vote_average", "ml_vote_count"]
_MEASURES = ["release_year", "budget", "tmdb_popularity", "runtime", *_VOTES, "vote_average", "vote_count"]
_COUNTS = ("tmdb_vote_count", "ml_vote_count", "vote_count")
_WHOLE = ("id", "release_year", "budget", "revenue", "runtime", *_COUNTS)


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
    steps["also in MovieLens"] = films = films.join(read_movielens(movielens, options), on="id", how="inner")
    steps["with a budget"] = films = films[films["budget"] > 0]
    if not unknown_revenue_fails:
        steps["with a revenue"] = films = films[films["revenue"] > 0]
    steps["with every value"] = films = _with_pooled_votes(films).dropna(subset=[*_MEASURES, "ml_genres"])
    counts = {step: len(left) for step, left in steps.items()}
    if films.empty:
        emptied = next(step for step, count in counts.items() if not count)
        raise InputError(f'No film is left at the step "{emptied}". Check that both downloads are whole.')
    extra = ["revenue"] if keep_revenue else []
    return Movies(_finished(films)[["id", *_MEASURES, "genre_1", "genre_2", *extra, "outcome"]], counts)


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


def _finished(films: pd.DataFrame) -> pd.DataFrame:
    films[["genre_1", "genre_2"]] = list(map(_two_agreed_genres, films["tmdb_genres"], films["ml_genres"]))
    films["outcome"] = (films["revenue"] > 2 * films["budget"]).astype(int)
    return films.round(6).astype(dict.fromkeys(_WHOLE, int)).sort_values("id", ignore_index=True)


def _two_agreed_genres(tmdb: list[str], movielens: set[str]) -> list[str]:
    return [*(genre for genre in tmdb if genre in movielens), "none", "none"][:2]
