import json

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from wocbots.data.movie_table import build_movies
from wocbots.errors import InputError
from wocbots_cli.examples.movies import movies


@pytest.fixture
def downloads(tmp_path):
    """A hit, a film that earned just twice its budget, and four that each fall at one step."""
    genres = json.dumps([{"name": name} for name in ("Drama", "Science Fiction", "Family")])
    films = {"id": [1, 2, 3, 4, 5, 6], "budget": [10, 10, 10, 0, 10, 10], "revenue": [21, 20, 0, 5, 5, 5]}
    same = {
        "popularity": 1.5,
        "runtime": 90,
        "vote_average": 6,
        "vote_count": 6,
        "release_date": "1969-12-31",
    }
    pd.DataFrame(films | same | {"genres": genres}).to_csv(tmp_path / "tmdb.csv", index=False)
    (tmp_path / "links.csv").write_text("movieId,tmdbId\n10,1\n11,1\n12,2\n13,3\n14,4\n15,5\n16,\n")
    (tmp_path / "movies.csv").write_text(
        "movieId,genres\n10,War\n11,Children|Sci-Fi\n12,Drama\n13,War\n14,War\n15,War\n16,War\n"
    )
    (tmp_path / "ratings.csv").write_text("movieId,rating\n10,1\n11,4\n11,5\n12,3\n13,3\n14,3\n")
    return tmp_path / "tmdb.csv", tmp_path


def test_a_film_pools_its_votes_and_keeps_the_genres_both_sources_give(downloads):
    hit, miss = build_movies(*downloads).table.to_dict("records")
    assert hit == {
        "id": 1,
        "release_year": 1969,
        "budget": 10,
        "tmdb_popularity": 1.5,
        "runtime": 90,
        "tmdb_vote_average": 6,
        "tmdb_vote_count": 6,
        "ml_vote_average": 9,
        "ml_vote_count": 2,
        "vote_average": 6.75,
        "vote_count": 8,
        "genre_1": "Science Fiction",
        "genre_2": "Family",
        "outcome": 1,
    }
    assert (miss["genre_1"], miss["genre_2"], miss["outcome"]) == ("Drama", "none", 0)


def test_kaggles_layout_gives_the_same_table(downloads):
    expected = build_movies(*downloads).table
    for noun in ("link", "movie", "rating"):
        (downloads[1] / f"{noun}s.csv").rename(downloads[1] / f"{noun}.csv")
    pd.testing.assert_frame_equal(build_movies(*downloads).table, expected)


def test_the_command_counts_each_step_and_takes_both_revenue_options(downloads):
    app, out = typer.Typer(), downloads[1] / "out.csv"
    app.command()(movies)
    flags = ["--keep-revenue", "--unknown-revenue-fails", "--out", str(out)]
    result = CliRunner().invoke(app, [*map(str, downloads), *flags])
    assert [line.split()[0] for line in result.stderr.splitlines()[:5]] == ["6", "5", "4", "3", "33.3%"]
    assert pd.read_csv(out)[["revenue", "outcome"]].to_numpy().tolist() == [[21, 1], [20, 0], [0, 0]]


def test_the_wrong_file_names_the_missing_columns(downloads):
    with pytest.raises(InputError, match=r'movies\.csv lacks the columns "id", "budget", .*"release_date"\.'):
        build_movies(downloads[1] / "movies.csv", downloads[1])


@pytest.mark.parametrize(
    ("ratings", "message"),
    [
        ("movieId,tag\n1,fun\n", r'ratings\.csv lacks the columns "rating"'),
        ("movieId,rating\n1,fun\n", "not as MovieLens publishes it"),
        ("movieId,rating\n99,3\n", 'No film is left at the step "with every value"'),
    ],
)
def test_wrong_ratings_are_refused(downloads, ratings, message):
    (downloads[1] / "ratings.csv").write_text(ratings)
    with pytest.raises(InputError, match=message):
        build_movies(*downloads)


def test_a_folder_that_is_not_movielens_is_refused(downloads):
    with pytest.raises(InputError, match=r"holds no links\.csv or link\.csv"):
        build_movies(downloads[0], downloads[1] / "elsewhere")


def test_the_real_downloads_give_the_benchmark_table(data):
    built = build_movies(data / "movies/tmdb_5000_movies.csv", data / "movies/ml-latest-small")
    assert list(built.counts.values()) == [4803, 3536, 3086, 2812, 2811]
    pd.testing.assert_frame_equal(built.table, pd.read_csv(data / "tables/movies.csv"), rtol=0, atol=1e-9)


def test_lists_of_films_in_a_code_page_are_read_once_it_is_named(downloads):
    tmdb, folder = downloads
    expected = build_movies(tmdb, folder).table
    for path in (tmdb, folder / "movies.csv"):
        pd.read_csv(path).assign(title="Amélie").to_csv(path, index=False, encoding="cp1252")
    with pytest.raises(InputError, match="--encoding"):
        build_movies(tmdb, folder)
    app = typer.Typer()
    app.command()(movies)
    result = CliRunner().invoke(app, [str(tmdb), str(folder), "--encoding=cp1252"])
    assert result.stdout == expected.to_csv(index=False)
