"""What the authority says in a certificate."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from wocbots_cli.flags.groups import flag_group

if TYPE_CHECKING:
    from wocbots.access import Identity


@dataclass(frozen=True)
class Terms:
    role: Annotated[Literal["operator", "service", "party", "client"], Option(help="What the name may do.")]
    grant: Annotated[
        list[str] | None,
        Option(
            metavar="explain|outcomes|train",
            help="What a client may do beyond asking for verdicts. May be repeated.",
        ),
    ] = None
    days: Annotated[int, Option(min=1, max=3650, metavar="N", help="How long it is good for.")] = 365

    @property
    def expires(self) -> datetime:
        return datetime.now(UTC) + timedelta(self.days)

    def identity(self, name: str) -> "Identity":
        from wocbots.access import Identity

        return Identity(name, self.role, frozenset(self.grant or ()))


def described(identity: "Identity") -> str:
    grants = f", with --grant {' and '.join(sorted(identity.grants))}" * bool(identity.grants)
    return f"the {identity.role} {identity.name}{grants}, until {identity.expires:%Y-%m-%d}"


sets_terms = flag_group("terms", Terms)
