"""What every SQLite file of ours needs, be it a crowd, a backup, an export or a study."""
