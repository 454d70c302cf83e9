"""Checks of any page in Chromium. Set WOCBOTS_SCREENSHOTS to a folder to keep a picture at each width."""

from axe_playwright_python.sync_playwright import Axe

from tests.e2e.games.pages import look

# The text of each element that reaches past the screen's side, or that must be scrolled sideways to be read.
OUT_OF_VIEW = """() => [...document.querySelectorAll('body *:not(svg *)')].filter(each => {
  const box = each.getBoundingClientRect(), scrolls = /auto|scroll/.test(getComputedStyle(each).overflowX);
  const outside = box.left < -1 || box.right > document.documentElement.clientWidth + 1;
  return each.checkVisibility() && (outside || (scrolls && each.scrollWidth > each.clientWidth + 1));
}).map(each => `${each.tagName}: ${each.textContent.trim().slice(0, 60)}`)"""


def alike(word):
    """A name of 200 wide letters, which differs from others of its kind only by this word in its middle."""
    return ("W" * 95 + f" {word} ").ljust(200, "W")


def check_layout(name, page, widths=(320, 390, 1280)):
    """At each width, everything must be in view without scrolling sideways, and axe-core must find no fault."""
    for width in widths:
        page.set_viewport_size({"width": width, "height": 720})
        look(name, page)
        assert page.evaluate(OUT_OF_VIEW) == [], f"{name} at {width} px"
        axe = (
            Axe(axe_script="null") if page.evaluate("'axe' in window") else Axe()
        )  # load it once for a document
        found = axe.run(page)
        assert found.violations_count == 0, f"{name} at {width} px: {found.generate_report()}"


def is_on_first_screen(page, selector):
    """Whether an element can be read whole without scrolling, on a phone."""
    page.set_viewport_size({"width": 390, "height": 664})
    return page.locator(selector).evaluate(
        "each => each.getBoundingClientRect().bottom + scrollY <= innerHeight"
    )
