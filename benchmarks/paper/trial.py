"""One seed of the WoC-Bots paper's experiment: a split of the films, and the agents and MLPs that learn from it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from wocbots.casting import CrowdSpec, Role, plan_agents
from wocbots.crowd.agent import Reading
from wocbots.crowd.arena.walk import NO_WALK
from wocbots.crowd.crowd import Crowd, Settings, Vote
from wocbots.crowd.local_walk import take_walk
from wocbots.crowd.rules.paper.debate import hold_meetings
from wocbots.crowd.rules.paper.rules import PaperRules, committed, venue_of
from wocbots.crowd.tally import tally
from wocbots.crowd.transcript import Transcript, round_context, transcript_of
from wocbots.data.arrays import Floats
from wocbots.data.columns.parsing import parse
from wocbots.learners.encoders import fit_encoder
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.targets.reading import labelled_rows
from wocbots.training.fitting import fit_crowd
from wocbots.training.pipeline import remove_agents

TARGET = "outcome"

Subset = tuple[str, ...]  # one agent's columns


class FilmSplit:
    """Four fifths of the films to learn from, and the rest in the order in which they are asked."""

    def __init__(self, films: pd.DataFrame, seed: int, most_asked: int | None = None) -> None:
        self.seed = seed
        self.training, rest = train_test_split(films, test_size=0.2, random_state=seed)
        self.asked = rest[:most_asked]
        self.outcomes = self.asked[TARGET].to_numpy(bool)

    def accuracy(self, answers: Sequence[bool] | np.ndarray) -> float:
        return 100 * float(np.mean(np.asarray(answers) == self.outcomes))

    def mlp_accuracies(self, columns: Subset, epochs: int) -> list[float]:
        """After each epoch. It is scikit-learn's network, so that a fault in our training can't lower the bar too."""
        training, asked = (self._inputs(films, columns) for films in (self.training, self.asked))
        random = np.random.RandomState(self.seed)  # a plain seed would give every epoch the same order
        mlp = MLPClassifier(2 * len(columns), batch_size=70, learning_rate_init=0.005, random_state=random)
        labels = self.training[TARGET].to_numpy(bool)
        return [
            self.accuracy(mlp.partial_fit(training, labels, classes=[False, True]).predict(asked))
            for _ in range(epochs)
        ]

    def _inputs(self, films: pd.DataFrame, columns: Subset) -> Floats:
        """Scaled just as an agent's are."""
        labels = self.training[TARGET].to_numpy(bool)
        encoders = {
            name: fit_encoder(self.training[name].to_numpy(float), labels, with_labels=False)
            for name in columns
        }
        return np.vstack([each.encode(films[name].to_numpy(float)) for name, each in encoders.items()]).T


class PaperAgents:
    """The agents of several crowds, trained once under paper rules. A crowd is formed of them with no retraining."""

    def __init__(self, split: FilmSplit, crowds: Iterable[Sequence[Subset]], epochs: int) -> None:
        subsets = {name: subset for crowd in crowds for name, subset in _named(crowd).items()}
        rows = labelled_rows(split.training, TARGET, "1", None)
        chosen = plan_agents(
            rows.frame, CrowdSpec([Role(subset, name) for name, subset in subsets.items()]), [TARGET]
        )
        fitted = fit_crowd(rows, chosen, Settings("paper", split.seed, epochs), local_trainer("cpu"))
        asked = parse(split.asked, chosen.columns)
        self._split = split
        self._trained = fitted.trained
        self._opinions = {
            name: Reading(model, asked, {}, "").first_opinion() for name, model in fitted.models.items()
        }

    def alone(self, subset: Subset) -> float:
        (name,) = _named([subset])
        return self._split.accuracy(self._opinions[name] >= 0)

    def together(
        self, subsets: Sequence[Subset], votes: Sequence[Vote], meet: bool = True
    ) -> dict[str, float]:
        """The accuracy of each way of voting. All count the same rounds, since a tally changes no trust."""
        others = self._opinions.keys() - _named(subsets).keys()
        crowd = remove_agents(self._trained.crowd, self._trained.out_of_fold, list(others)).crowd
        answers = [[_says_yes(*held, vote) for vote in votes] for held in self._rounds(crowd, meet)]
        return {
            vote: self._split.accuracy(each) for vote, each in zip(votes, np.array(answers).T, strict=True)
        }

    def _rounds(self, crowd: Crowd, meet: bool) -> Iterator[tuple[Crowd, Transcript]]:
        """The paper's loop: a round and a new walk for each film, whose outcome is reported before the next."""
        context, outcomes = round_context(crowd, PaperRules().excluded(crowd)), self._split.outcomes
        opinions = np.array([[self._opinions[name] for name in context.roster]])
        for row in range(len(outcomes)):
            venue = replace(
                venue_of(crowd.settings, map(crowd.agent, context.roster)),
                seed=self._split.seed * len(outcomes) + row,
            )
            context = replace(context, walk=take_walk(venue, crowd.agents) if meet else NO_WALK)
            transcript = hold_meetings(crowd, transcript_of(context, opinions[..., [row]]))
            yield crowd, transcript
            crowd = replace(crowd, trust=committed(crowd, crowd, transcript, outcomes[[row]]))


def _says_yes(crowd: Crowd, transcript: Transcript, vote: Vote) -> bool:
    voting = replace(crowd, settings=replace(crowd.settings, vote=vote))
    return bool(tally(voting, transcript).verdicts.probability[0] >= 0.5)


def _named(subsets: Iterable[Subset]) -> dict[str, Subset]:
    """Copies of an agent are numbered, and so start from weights of their own."""
    copies: Counter[Subset] = Counter()
    named = {}
    for subset in subsets:
        copies[subset] += 1
        named[f"{'+'.join(subset)}#{copies[subset]}"] = subset
    return named
