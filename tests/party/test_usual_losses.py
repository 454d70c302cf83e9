import pytest

from wocbots.party.data.sizes import Sizes


@pytest.mark.parametrize(
    ("counts", "usual"),
    [((), 0), ((1000, 800), 0), ((1000, 800, 820, 656), 0.18), ((1000, 770, 1000, 770, 1000), 0)],
    ids=["untrained", "one purge", "two purges", "two short exports"],
)
def test_only_losses_that_last_become_usual(counts, usual):
    assert Sizes(1000, tuple((each, each) for each in counts)).usual_loss == pytest.approx(usual)
