"""Reading table files. Each format has a module whose `read` yields frames."""
