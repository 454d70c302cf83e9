"""Starting things: local processes, containers and certificates."""
