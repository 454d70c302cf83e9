"""What the `wocbots certs` commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Authority = Annotated[Path, Option("--dir", metavar="DIR", help="The authority's folder.")]
Name = Annotated[str, Argument(metavar="NAME", help="Small letters, digits and hyphens.")]
