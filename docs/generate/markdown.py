"""The pieces of Markdown that the generated pages share."""

import re


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = [[" ".join(str(cell).split()).replace("|", r"\|") for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) if len(lines) > 2 else ""


def code(text, language):
    return f"```{language}\n{text}\n```"


def link(heading):
    """Return a link to a heading of the same page."""
    anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
    return f"[{heading}](#{anchor})"


def prose(text):
    """Return plain text as Markdown, in which a flag is code and nothing else is taken for markup."""
    pieces = re.split(r"(`[^`]*`)", text or "")
    pieces[::2] = [
        re.sub(r"(?<![\w-])--[a-z][a-z-]*", r"`\g<0>`", re.sub(r"[<*]", r"\\\g<0>", each))
        for each in pieces[::2]
    ]
    return "".join(pieces).strip()
