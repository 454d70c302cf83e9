"""Building the table of the WoC-Bots paper."""
