"""The paper's benchmark reaches into the library, and takes too long to run whole."""

import numpy as np
import pandas as pd

from benchmarks.paper import trial


def test_agents_crowds_and_the_mlp_all_learn_an_easy_table():
    films = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 3)), columns=list("abc"))
    split = trial.FilmSplit(films.assign(outcome=(films["a"] > 0).astype(int)), seed=0, most_asked=50)
    subsets = [("a", "b"), ("a", "c"), ("a", "b", "c")]
    agents = trial.PaperAgents(split, [subsets], epochs=20)
    assert agents.alone(subsets[0]) > 85
    assert agents.together(subsets, ["trust"])["trust"] > 85
    assert split.mlp_accuracies(subsets[2], epochs=20)[-1] > 85
