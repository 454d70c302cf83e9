"""The crowd in a browser, behind a login and read-only: its roster, decisions and releases."""
