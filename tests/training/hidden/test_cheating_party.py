"""A party that ignores the bound on its coefficients, and brings 100 agents, to read labels through the noise."""

import numpy as np
import pytest

from benchmarks.privacy.hidden_labels import CLEAR
from tests.consortium import seeded_noise
from tests.training.hidden.scripted_sums import briefed, split_of, sums_of
from wocbots.crowd.agent import Agent
from wocbots.data.labels.sampling import UNSTATED
from wocbots.learners.additive.messages import MOST_SUMS
from wocbots.privacy.budget import rho_of
from wocbots.training.hidden_labels.holder_side import LabelHolder
from wocbots.training.hidden_labels.spending import Member, Spending, Terms

# Two labels a sum give the most labels for each bit, since the code is shortest near zero.
COEFFICIENTS = np.array([1, -2])
PAIRS = {0: (0, 0), 1: (1, 0), -2: (0, 1), -1: (1, 1)}


def cheat(labels, solitary):
    """Return the bits in all the answers, and each row's label as the party read it, or -1."""
    agents = [Agent(f"agent {number}", ("x",), "cheat", solitary=solitary) for number in range(100)]
    member = Member("cheat", "", agents, np.arange(len(labels)), rho_of(4) / 4)
    split = split_of([f"c{row}" for row in range(len(labels))], labels, UNSTATED)
    spending = Spending([], split, [member], Terms("y", 4, 8, 0))
    holder, read, bits = (
        LabelHolder(spending, CLEAR, seeded_noise, lambda entries: None),
        -np.ones(len(labels)),
        0,
    )
    for _, _, stage, briefings in briefed(holder, [member]):
        offers = {name: each.offer for name, each in briefings.items() if each.offer}
        asked, sent = {}, {}
        for turn, (name, offer) in enumerate(offers.items()):
            unread = np.flatnonzero(read[offer.rows] < 0)
            places = unread.take(2 * MOST_SUMS * turn + np.arange(2 * MOST_SUMS), mode="wrap").reshape(-1, 2)
            step = int(10 * offer.deviation)  # so that rounding takes the noise away
            asked[name] = offer.rows[places]
            sent[name] = [sums_of(CLEAR.decrypt(offer.labels)[places] @ COEFFICIENTS * step, step)]
        for name, (*_, answer) in holder.answers("cheat", stage, sent).items():
            for rows, value in zip(asked[name], answer.values.tolist(), strict=False):
                read[rows] = PAIRS[value]
                bits += 2 * abs(value).bit_length() + 1
    return bits, read


@pytest.mark.parametrize(
    ("rows", "rate", "labels_read"), [(1600, 0.3, 248), (24_420, 0.24, 3504), (40_000, 0.5, 3268)]
)
def test_it_is_sent_at_most_a_quarter_of_the_information_and_5000_bits(rows, rate, labels_read):
    labels = np.random.default_rng(0).permutation(rows) < rate * rows
    bits, read = cheat(labels, solitary=rows > 2000)
    information = -rows * (rate * np.log2(rate) + (1 - rate) * np.log2(1 - rate))
    assert bits <= min(information / 4, 5000)
    assert (read == labels)[read >= 0].all()
    assert (read >= 0).sum() == pytest.approx(labels_read, rel=0.05)
