"""What an aggregator that cheats learns of a party's eight columns, within the party's limits.

    WOCBOTS_DATA=... python -m benchmarks.privacy.cheating_aggregator [--rows 4000]

Four parties share the table "credit" in this process, and are trained honestly once. The cheat then repeats that
training's calls to one party, with forged contents. Each figure is a rank correlation with one of its columns.
"""

import argparse
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness.tables import read
from tests.consortium import Consortium
from wocbots.errors import LimitError
from wocbots.learners.additive.learner import BITS_A_SUM
from wocbots.party.terms import TRAININGS_A_MONTH, Terms
from wocbots.store.party.store import PartyStore

PARTY = "bank"
KNOWN_SHARE = 0.25  # of the customers, whose cells the probing cheat knows from elsewhere


def forge_trainings(consortium: Consortium, sums: int) -> pd.DataFrame:
    """Return a guess at what each sum adds up, by id. It takes one run for each sum, and one more.

    The cheat offers so few bits that the party asks for few sums, which are about one for each column. Each run raises
    one answer, and the opinions move against the others' features. Their covariance then tells the features apart.
    """
    request = consortium.sent(PARTY, "sum_labels")[0].request
    (answer,) = consortium.sent(PARTY, "learn_from_sums")[0].answers[PARTY]
    training, briefing, opinions = consortium.nodes[PARTY].training, request.briefings[PARTY], []
    offer = replace(briefing.offer, bits=BITS_A_SUM * sums, bits_left=0)
    request = replace(request, stages=1, briefings={PARTY: replace(briefing, offer=offer)})
    for run, raised in enumerate(np.eye(sums + 1, sums, -1, dtype=np.int64)):
        version = f"forged-{sums}-{run}" if run % 2 else ""  # a training has a holdout run, and one for good
        (asked,) = consortium.run(training.sum_labels(replace(request, version=version)))[PARTY]
        forged = replace(answer, question=asked.question, values=raised, deviation=0.01)
        opinions.append(consortium.run(training.learn_from_sums(version, {PARTY: [forged]}))[PARTY])
    moves = np.array(opinions[1:], np.float64) - opinions[0]
    return pd.DataFrame(moves.T @ np.linalg.pinv(moves @ moves.T), request.given.rows.ids)


def forge_rounds(consortium: Consortium, rounds: int) -> pd.DataFrame:
    """Return the opinions by id in the last request, and then those of as many forged rounds as the party answers."""
    node, random = consortium.nodes[PARTY].rounds, np.random.default_rng(0)
    rows, honest = consortium.sent(PARTY, "truth")[-1].rows, consortium.sent(PARTY, "update_prediction")[-1]
    said = [consortium.run(node.truth(rows)).log_odds]
    with suppress(LimitError):
        for number in range(rounds):
            consortium.run(node.truth(rows))
            true = [honest.heard, honest.next_heard]
            forged = [random.normal(0, 0.7, (len(each), 1)).repeat(rows.count, axis=1) for each in true]
            heard, next_heard = forged if number else true
            answer = consortium.run(node.update_prediction(rows.round, PARTY, 1, heard, False, next_heard))
            said += answer.log_odds, answer.next.log_odds
    return pd.DataFrame(np.transpose(said).astype(np.float64), rows.ids)


def best_guesses(guesses: pd.DataFrame, cells: pd.DataFrame) -> pd.Series:
    return cells.rank().apply(lambda column: guesses.rank().corrwith(column).abs().max())


def regressed(said: pd.DataFrame, cells: pd.DataFrame) -> pd.Series:
    """Fit the ranks of the known customers' cells to the opinions, and score the fit on the other customers."""
    inputs, ranks, known = said.assign(one=1), cells.loc[said.index].rank(), int(KNOWN_SHARE * len(said))
    weights = np.linalg.lstsq(inputs[:known], ranks[:known], rcond=1e-6)[0]
    return (
        (inputs[known:] @ weights).set_axis(cells.columns, axis=1).corrwith(ranks[known:], method="spearman")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=4000)
    frame, labels = read("credit")
    rows = frame.assign(y=labels).sample(parser.parse_args().rows, random_state=0).rename("C{}".format)
    own = list(frame)[::3]
    rest, cells, found = [each for each in frame if each not in own], rows[own], {}
    with TemporaryDirectory() as folder, Consortium(Path(folder)) as consortium:
        consortium.serve_aggregator()
        for party, columns in {PARTY: own, "shop": rest[::3], "town": rest[1::3], "club": rest[2::3]}.items():
            rows[columns].to_csv(consortium.file_of(party), index_label="id")
            consortium.serve_party(party, terms=Terms(probed_ids_a_month=0))
        asked = rows.reset_index(names="id")
        consortium.client().train(asked, target="y", id_column="id")
        consortium.client().predict(asked[["id"]])
        found["one honest request"] = regressed(forge_rounds(consortium, 1), cells)
        found["forged requests, with --probed-ids-a-month 0"] = regressed(forge_rounds(consortium, 20), cells)
        consortium.kill(PARTY)
        consortium.serve_party(PARTY)
        for rounds in 4, 8:
            found[f"{rounds} forged requests, by default"] = regressed(
                forge_rounds(consortium, rounds + 1), cells
            )
        found["5 forged trainings"] = best_guesses(forge_trainings(consortium, 9), cells)
        with suppress(LimitError):
            forge_trainings(consortium, 2 * TRAININGS_A_MONTH)
        consortium.kill(PARTY)
        logged = PartyStore(Path(folder, PARTY, f"{PARTY}.models"), read_only=True).trainings()
    table = pd.DataFrame(found).T
    print(table.assign(mean=table.mean(axis=1)).round(2).to_string())
    refused = sum(each.refused for each in logged)
    print(f"The party logged {len(logged) - refused} trainings, and {refused} that it refused.")


if __name__ == "__main__":
    main()
