from contextlib import ExitStack

import pytest

from tests.e2e.games.pages import SCREENS
from tests.processes.forking import forked_services
from tests.services.game_service.served_room import ServedRoom


@pytest.fixture(scope="module", autouse=True)
def quick_starts():
    with forked_services():
        yield


@pytest.fixture
def visit(browser):
    """Opens a page in a browser profile of its own, or `beside` another. Any script error or alert fails the test."""
    faults, contexts = [], []

    def answer(dialog):
        if dialog.type not in ("confirm", "beforeunload"):
            faults.append(dialog)
        dialog.accept()

    def open_page(url, screen="desktop", beside=None):
        contexts.append(beside.context if beside else browser.new_context(**SCREENS[screen]))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", answer)
        page.goto(url)
        return page

    yield open_page
    for context in set(contexts):
        context.close()
    assert faults == []


@pytest.fixture
def served_room_with(tmp_path):
    with ExitStack() as stack:
        yield lambda toml: ServedRoom(tmp_path / "study.db", toml, stack)
