"""`wocbots serve arena`."""

from wocbots_cli.serve.hosting import Hosting, Listen, hosts_a_service


@hosts_a_service
def arena(hosting: Hosting, listen: Listen = "127.0.0.1:50052") -> None:
    """Validate every placement and move of a crowd's agents.

    \b
    Example:
      wocbots serve arena --listen 127.0.0.1:50052
    """
    from arena_service.main import serve_arena

    hosting.run("arena", listen, serve_arena)
