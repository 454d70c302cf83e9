"""`wocbots serve trainer`."""

from functools import partial
from typing import Annotated

from typer import Option

from wocbots_cli.serve.hosting import HostingFlags, Listen


def trainer(
    listen: Listen = "127.0.0.1:50053",
    device: Annotated[
        str, Option(metavar="NAME", help="Where torch trains: cpu, cuda, or auto for a GPU if there is one.")
    ] = "auto",
    queue: Annotated[int, Option(min=0, metavar="N", help="How many jobs may wait while one trains.")] = 32,
    *,
    hosting: HostingFlags,
) -> None:
    """Train networks for `fit --trainer` and for parties that name it, and keep nothing.

    \b
    Example:
      wocbots serve trainer --listen 127.0.0.1:50053 --device cuda
    """
    from trainer_service.main import serve_trainer

    hosting.run("trainer", listen, partial(serve_trainer, device, queue))
