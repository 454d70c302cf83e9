"""What the commands of a party's owner share."""

from typing import Annotated

from typer import Argument

ModelFile = Annotated[
    str,
    Argument(
        metavar="STATE",
        help="The party's NAME.models, beside its data or in --state, or its postgresql:// state.",
    ),
]
