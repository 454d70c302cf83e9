"""`wocbots serve arena`."""

from wocbots_cli.serve.hosting import HostingFlags, Listen


def arena(listen: Listen = "127.0.0.1:50052", *, hosting: HostingFlags) -> None:
    """Validate every placement and move of a crowd's agents.

    \b
    Example:
      wocbots serve arena --listen 127.0.0.1:50052
    """
    from arena_service.main import serve_arena

    hosting.run("arena", listen, serve_arena)
