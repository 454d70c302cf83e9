"""Which agents `up` starts again."""

from wocbots.launch.crowd import still_in


def test_a_crowd_file_that_is_away_for_a_restore_neither_stops_up_nor_retires_an_agent(tmp_path):
    assert still_in(tmp_path / "moved.crowd", ["agent-01"]) == ["agent-01"]
