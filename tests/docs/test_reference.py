"""The generated reference explains all that it lists. `make lint` checks that its pages match the source."""

import re

from tests.docs.reader import ROOT


def test_every_generated_row_has_a_meaning_and_no_cell_is_a_paragraph():
    pages = [path.read_text(encoding="utf-8") for path in (ROOT / "docs/reference").glob("*.md")]
    lines = [line for text in pages if "`make reference` writes" in text for line in text.splitlines()]
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in lines if line.startswith("|")]
    assert len(rows) > 1000
    assert [row for row in rows if not row[-1].strip()] == []
    assert [cell for row in rows for cell in row if len(cell.split()) > 40] == []
