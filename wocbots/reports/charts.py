"""Matplotlib figures in the reports' style, as SVG to set inside a page.

with chart() as axes:
    axes.plot(x, y)
    svg = inline_svg(axes, "Accuracy rises with the number of agents")
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
INK, GREY = "#1d2733", "#8a94a0"

_STYLE = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "wocbots",  # the same figure gives the same text
    "text.color": INK,
    "text.parse_math": False,  # a user's "$5 to $10" is not a formula
    "xtick.color": INK,
    "ytick.color": INK,
}


@contextmanager
def chart(width: float = 4.6, height: float = 3.4) -> Iterator[Axes]:
    """Yield axes to draw on, sized in inches. The default stays legible on a phone, and two fit side by side."""
    with style.context(["default", _STYLE]):
        yield Figure(figsize=(width, height), layout="constrained").add_subplot()


def inline_svg(axes: Axes, description: str) -> Markup:
    """Return the figure of these axes as SVG. Call this inside `chart`. Screen readers speak the description."""
    figure, text = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws text, in its own fonts
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    attributes_and_body = text.getvalue().partition("<svg ")[2]
    return Markup('<svg role="img" aria-label="{}" ').format(description) + Markup(attributes_and_body)
