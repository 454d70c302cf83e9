import pytest

from tests.e2e.games.pages import SCREENS
from tests.samples import loans, trained


@pytest.fixture
def open_page(browser):
    """Opens a file in Chromium. Any request, console message, script error or dialog fails the test."""
    faults, contexts = [], []

    def open_file(path, screen="desktop"):
        contexts.append(browser.new_context(**SCREENS[screen], offline=True, reduced_motion="reduce"))
        page, own = contexts[-1].new_page(), (path.as_uri(), "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(path.as_uri())
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def saved(tmp_path):
    """Gives the paths of a crowd file and of a table of rows that the crowd has not seen."""

    def save(rules="deliberate", frame=None):
        trained(rules).save(tmp_path / "loans.crowd")
        (loans(300, seed=1) if frame is None else frame).to_csv(tmp_path / "loans.csv", index=False)
        return tmp_path / "loans.crowd", tmp_path / "loans.csv"

    return save
