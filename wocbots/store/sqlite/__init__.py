"""What every SQLite file of ours needs: a format, a lock, a log and a clock."""
