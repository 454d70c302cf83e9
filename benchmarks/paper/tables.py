"""The scores of the paper's experiment as tables in Markdown. Each difference is taken seed by seed."""

from collections.abc import Iterator, Sequence

import pandas as pd

from benchmarks.paper.design import FEW, FIGURE_2, FIGURE_3, FULL, TABLE_3, VOTES


class Results:
    def __init__(self, scores: pd.DataFrame) -> None:
        self._accuracy = scores.set_index(["part", "setup", "method", "epochs", "seed"])[
            "accuracy"
        ].sort_index()

    def of(self, part: str, setup: str, method: str, epochs: int = FULL) -> pd.Series:
        """The accuracy for each seed."""
        return self._accuracy.loc[part, setup, method, epochs]

    def curve(self, method: str) -> pd.DataFrame:
        """Figure 4: the accuracy (epochs, seeds) on all five columns."""
        return self._accuracy.loc["figure 2", "all five", method].unstack("seed")


def tables(results: Results) -> Iterator[str]:
    yield _table_3(results)
    yield _figure_2(results)
    yield _figure_3(results)
    yield _figure_4(results)
    yield _differences(results)


def _table_3(results: Results) -> str:
    rows = []
    for subset, paper in TABLE_3.items():
        few, full = (_spread(results.of("table 3", ", ".join(subset), "alone", each)) for each in (FEW, FULL))
        rows.append((", ".join(subset), f"{paper[0]:g}", few, f"{paper[1]:g}", full))
    return _markdown(
        "Table 3", ("Columns", f"Paper, {FEW} epochs", "Ours", f"Paper, {FULL} epochs", "Ours"), rows
    )


def _figure_2(results: Results) -> str:
    ways = [("MLP", FEW), ("MLP", FULL), *((vote, FULL) for vote in (*VOTES, "no meetings"))]
    rows = [(setup, *(_spread(results.of("figure 2", setup, *way)) for way in ways)) for setup in FIGURE_2]
    votes = "Unweighted", "By accuracy", "By trust", "By trust, no meetings"
    return _markdown("Figure 2", ("Columns", f"MLP, {FEW} epochs", f"MLP, {FULL} epochs", *votes), rows)


def _figure_3(results: Results) -> str:
    rows = []
    for setup, subsets in FIGURE_3.items():
        mlp, crowd, silent = (results.of("figure 3", setup, each) for each in ("MLP", "trust", "no meetings"))
        rows.append(
            (
                setup,
                str(len(subsets)),
                _spread(mlp),
                _spread(crowd),
                _gain(crowd - mlp),
                _gain(crowd - silent),
            )
        )
    return _markdown(
        "Figure 3", ("Columns", "Agents", "MLP", "Crowd", "Crowd less MLP", "Meetings add"), rows
    )


def _figure_4(results: Results) -> str:
    crowd = results.curve("trust")
    curves = {"Five agents": crowd, "MLP": results.curve("MLP").loc[crowd.index]}
    rows = [(name, *(_spread(seeds) for _, seeds in curve.iterrows())) for name, curve in curves.items()]
    return _markdown("Figure 4", ("Epochs", *map(str, crowd.index)), rows)


def _differences(results: Results) -> str:
    def of(setup: str, method: str = "trust") -> pd.Series:
        return results.of("figure 2", setup, method)

    def mean(method: str) -> pd.Series:
        return sum(of(setup, method) for setup in FIGURE_2) / len(FIGURE_2)

    differences = {
        "Trust vote less unweighted, over Figure 2": mean("trust") - mean("unweighted"),
        "Trust vote less accuracy vote, over Figure 2": mean("trust") - mean("accuracy"),
        "Meetings less none, over Figure 2": mean("trust") - mean("no meetings"),
        "Five agents less the MLP": of("all five") - of("all five", "MLP"),
        "26 agents less five": results.of("figure 3", "all five", "trust") - of("all five"),
        "Removing vote_count: crowd": of("no vote_count") - of("all five"),
        "Removing vote_count: MLP": of("no vote_count", "MLP") - of("all five", "MLP"),
        "Removing runtime: crowd": of("no runtime") - of("all five"),
        "Removing runtime: MLP": of("no runtime", "MLP") - of("all five", "MLP"),
    }
    return _markdown(
        "Differences", ("Difference", "Points"), [(name, _gain(each)) for name, each in differences.items()]
    )


def _spread(seeds: pd.Series) -> str:
    return f"{seeds.mean():.1f} ± {seeds.std():.1f}"


def _gain(seeds: pd.Series) -> str:
    """With the number of seeds in which it was above zero."""
    return f"{seeds.mean():+z.1f} ± {seeds.std():.1f} ({(seeds > 1e-9).sum()} of {len(seeds)})"


def _markdown(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return f"## {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
