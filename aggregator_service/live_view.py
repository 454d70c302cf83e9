"""The crowd in a browser, behind a login: its roster and trust, its latest verdicts, and their explanations."""

import asyncio
import re
from base64 import b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from aggregator_service.store import Store
from wocbots.crowd.answers import Status
from wocbots.crowd.explanation import explain
from wocbots.crowd.tally import LEVELS, absent_from, tally
from wocbots.reports.explanation_page import explanation_page
from wocbots.reports.terminal import percent
from wocbots.store.crowd_file import CrowdFile
from wocbots.web.login import add_login
from wocbots.web.pages import Templates, new_app
from wocbots.web.passwords import find_password
from wocbots.web.security import POLICY
from wocbots.web.site import Site

VERDICTS_SHOWN = 15
TEMPLATES = Templates("aggregator_service")


@dataclass(frozen=True)
class Line:
    """One verdict in the list."""

    link: str
    held_at: str
    id: str
    prediction: str
    probability: str
    confidence: str
    absent: dict[str, str]


def live_view(
    store: Store, status: Callable[[], Awaitable[Status]], site: Site, password_file: Path
) -> FastAPI:
    app = new_app(site)
    private = [add_login(app, site, find_password(password_file), service="aggregator", home="/")]

    @app.get("/", dependencies=private)
    async def overview() -> HTMLResponse:
        now, lines = await status(), await store.read(_latest)
        return TEMPLATES.page("crowd.html", "The crowd", now=now, crowd=store.live, lines=lines)

    @app.get("/decisions/{number}", dependencies=private)
    async def explanation(number: int) -> HTMLResponse:
        stored = await store.read(lambda file: next(file.decisions.numbered([number])))
        story = await asyncio.to_thread(explain, stored.crowd, stored.transcript, 0, stored.ids[0])
        return _allowed_its_script(await asyncio.to_thread(explanation_page, story))

    return app


def _latest(file: CrowdFile) -> list[Line]:
    lines = []
    for stored in file.decisions.newest(VERDICTS_SHOWN):
        verdicts = tally(stored.crowd, stored.transcript).verdicts
        for place, row in reversed(list(enumerate(stored.decisions))):
            prediction = stored.crowd.prediction(verdicts.probability[place])
            lines.append(
                Line(
                    f"/decisions/{row}",
                    stored.held_at,
                    stored.ids[place],
                    prediction,
                    percent(verdicts.probability[place]) if prediction else "",
                    LEVELS[verdicts.level[place]],
                    absent_from(stored.crowd, stored.transcript, place),
                )
            )
    return lines


def _allowed_its_script(page: str) -> HTMLResponse:
    """A self-contained page has its script inline. Users' text in it is escaped, so it can't add another."""
    (script,) = re.findall(r'<script type="module">(.*?)</script>', page, re.DOTALL)
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return HTMLResponse(page, headers={"Content-Security-Policy": f"{POLICY}; script-src 'sha256-{digest}'"})
