"""Playing the game in Chromium. Set WOCBOTS_SCREENSHOTS to a folder to keep a picture of every page."""

import os
from pathlib import Path

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True},
    "narrow": {"viewport": {"width": 320, "height": 568}},
}


def look(name, *pages):
    for page in pages:
        page.wait_for_load_state()  # or it may be measured without its style sheets
        width = page.viewport_size["width"]
        if folder := os.environ.get("WOCBOTS_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} scrolls sideways"


def join(page, name=None):
    page.clock.install()  # it runs as usual, but `ready` can wind it
    page.click("#agree")
    if name:
        page.fill("#name", name)
    page.click("#enter button")


def stop_clock(page):
    """Stop the page's clock, and reload, because the jump that stops the clock times out the page's calls."""
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 3600)
    page.reload()


def seat_link(desk):
    return desk.inner_text("#link:not(:empty)")


def at(page, round_number, stage):
    page.wait_for_selector(f'#turn[data-round="{round_number}"][data-stage="{stage}"]', timeout=60_000)


def ready(page):
    """Wait for a stage to take input, and skip the moment for which it holds back after the last."""
    page.wait_for_selector("#slider:enabled")
    if page.is_disabled("#answer button"):
        page.clock.fast_forward(600)
    page.wait_for_selector("#answer button:enabled")


def slide(page, tenths):
    ready(page)
    for key in ("Home", *["PageUp"] * tenths):
        page.keyboard.press(key)


def by_keyboard(page, tenths):
    slide(page, tenths)
    page.keyboard.press("Enter")
