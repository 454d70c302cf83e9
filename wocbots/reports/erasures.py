"""The receipts of erasures, as text for a terminal."""

from collections.abc import Sequence

from wocbots.crowd.answers import ErasureReceipt
from wocbots.reports.terminal import command, table


def receipt_text(receipt: ErasureReceipt, source: str) -> str:
    """Say which parties have confirmed an erasure that was just made."""
    rows = [
        (each.party, "confirmed" if each.confirmed_at else f"awaited: {each.note}")
        for each in receipt.parties
    ]
    lines = [f"This is erasure {receipt.number}."]
    if rows:
        lines.append(table(("party", "erasure"), rows))
    if receipt.awaited:
        lines.append(f"The aggregator goes on trying. {command('erasures', source)} shows who has confirmed.")
    return "\n".join(lines)


def receipts_text(receipts: Sequence[ErasureReceipt]) -> str:
    rows = [
        (
            *(str(each.number), each.made_at, each.made_by, f"{each.ids:,}"),
            ", ".join(one.party for one in each.parties if one.confirmed_at),
            ", ".join(f"{one.party} ({one.note})" for one in each.parties if not one.confirmed_at),
            "" if each.removed else "It was cut short. Run `wocbots forget` again.",
        )
        for each in receipts
    ]
    header = "erasure", "time (UTC)", "by", "ids", "confirmed by", "awaited", "note"
    return table(header, rows, numbers=(0, 3)) if rows else "No erasure was found."
