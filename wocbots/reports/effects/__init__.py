"""Each column's effect, for a terminal and as a page. A party's small install can show both."""
