"""Pages that a service serves: the server, what it refuses, and the login."""
