"""Why a verdict was given, for the terminal and as a page."""
