import pytest

from tests.released.removals import is_removed

CHANGELOG = """
### Added
- `Client.forget`.
### Removed
- `wocbots.Client.remove_with_receipt` and `wocbots serve agent
  --keep-days`. Client.promote stays.
### Fixed
- `Client.backup` is quicker.
"""


@pytest.mark.parametrize(
    "name", ["Client.remove_with_receipt", "wocbots.Client.remove_with_receipt", "serve agent --keep-days"]
)
def test_a_name_under_removed_may_go(name):
    assert is_removed(name, CHANGELOG)


@pytest.mark.parametrize(
    "name", ["Client.forget", "Client.backup", "Client.promote", "Client.remove", "Client", "serve agent"]
)
def test_a_name_that_is_only_mentioned_or_is_part_of_another_may_not(name):
    assert not is_removed(name, CHANGELOG)
