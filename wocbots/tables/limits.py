"""The largest tables that are read. docs/files.md states the same figures."""

MAX_BYTES = 4 * 10**9  # of one file, once gzip is unpacked
MAX_CELLS = 250_000_000  # held in memory at once
MAX_COLUMNS = 10_000
MAX_CATEGORIES = 50_000  # in one column: room for every postcode of the United States
