"""What every store of ours in PostgreSQL needs: a URL, connections, queries and locks."""
