"""The service that trains agents for others, on a GPU where it has one."""
