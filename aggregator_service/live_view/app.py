"""The live view's addresses, and the page at each."""

import asyncio
import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from aggregator_service.live_view.decisions import DecisionForm, decision_page
from aggregator_service.live_view.monitor import monitor_view
from aggregator_service.live_view.paging import address
from aggregator_service.live_view.releases import ReleaseForm, current_releases, release_address, release_page
from wocbots.aggregator.aggregator import Aggregator
from wocbots.crowd.answers import DecisionSearch
from wocbots.crowd.explain.explanation import Explanation
from wocbots.errors import InputError, NotFoundError
from wocbots.reports.explanation.page import explanation_page
from wocbots.reports.records import figure_of, has_threshold, names_in, prediction_of, quantity_in
from wocbots.reports.short_names import short_names, shortened
from wocbots.reports.status import main_score_title, note_on_scores, score_alone, worth_rows
from wocbots.web.login import add_login
from wocbots.web.pages import Templates, new_app, status_of
from wocbots.web.passwords import find_password
from wocbots.web.security import POLICY
from wocbots.web.site import Site

LATEST = DecisionSearch(most=10)
TEMPLATES = Templates("aggregator_service")
TEMPLATES.environment.filters.update(
    address=address,
    figure_of=figure_of,
    names_in=names_in,
    main_score_title=main_score_title,
    note_on_scores=note_on_scores,
    score_alone=score_alone,
    worth_rows=worth_rows,
    prediction_of=prediction_of,
    quantity_in=quantity_in,
    release_address=release_address,
    short_names=short_names,
    shortened=shortened,
)
TEMPLATES.environment.tests["with_threshold"] = has_threshold
TABS = {"Crowd": "/", "Decisions": "/decisions", "Releases": "/releases", "Monitor": "/monitor"}


def live_view(aggregator: Aggregator, site: Site, password_file: Path) -> FastAPI:
    app, pages = new_app(site), _Pages(aggregator)
    signed_in = add_login(app, site, find_password(password_file), service="aggregator", home="/")
    private = APIRouter(dependencies=[signed_in])
    private.get("/")(pages.overview)
    private.get("/decisions")(pages.decisions)
    private.get("/decisions/{decision}")(pages.explanation)
    private.get("/releases")(pages.releases)
    private.get("/monitor")(pages.monitor)
    app.include_router(private)
    return app


class _Pages:
    def __init__(self, aggregator: Aggregator) -> None:
        self._aggregator, self._store = aggregator, aggregator.store

    async def overview(self, question: str = "") -> HTMLResponse:
        latest = await self._aggregator.about(question).decisions(LATEST)
        current = await current_releases(self._store.about(question))
        return await self._page("Crowd", question, latest=latest, current=current)

    async def decisions(self, form: Annotated[DecisionForm, Query()]) -> HTMLResponse:
        try:
            page = await decision_page(self._store.about(form.question), form)
        except (InputError, NotFoundError) as error:
            return await self._page(
                "Decisions", form.question, status_of(error), form=form, problem=str(error)
            )
        return await self._page("Decisions", form.question, form=form, problem="", page=page)

    async def explanation(self, decision: int) -> Response:
        try:
            story = await self._aggregator.replay(decision)
        except NotFoundError:  # the search says so, and offers a way on
            return RedirectResponse(f"/decisions?number={decision}", 303)
        links = _links_from(story, self._in_address(story.question))
        return _with_script_allowed(await asyncio.to_thread(explanation_page, story, links))

    async def releases(self, form: Annotated[ReleaseForm, Query()]) -> HTMLResponse:
        store = self._store.about(form.question)
        current, page = await current_releases(store), await release_page(store, form)
        count = len(await store.release_numbers(every=True))
        return await self._page("Releases", form.question, form=form, current=current, page=page, count=count)

    async def monitor(self, question: str = "") -> HTMLResponse:
        """Show the months. The page doesn't refresh itself, since making it reads every decision."""
        aggregator = self._aggregator.about(question)
        report = await aggregator.monitor() if aggregator.store.live else None
        view = await asyncio.to_thread(monitor_view, report) if report else None
        return await self._page(
            "Monitor", question, view=view, notes=report.notes if report else (), is_live=False
        )

    async def _page(self, title: str, question: str, status: int = 200, **values: object) -> HTMLResponse:
        aggregator = self._aggregator.about(question)
        values |= {"now": await aggregator.status(), "crowd": aggregator.store.live, "tabs": TABS}
        values.setdefault("is_live", True)
        values["question"] = self._in_address(aggregator.store.question)
        return TEMPLATES.page(f"{title.lower()}.html", title, status, **values)

    def _in_address(self, question: str) -> str:
        return "" if question == self._store.question else question


def _links_from(story: Explanation, question: str) -> dict[str, str]:
    links = {name: address(path, question) for name, path in TABS.items()}
    links[f"Release {story.trust_version}"] = release_address(story.trust_version, question)
    if story.id:
        links["All decisions on this id"] = address("/decisions", question, id=story.id)
    return links


def _with_script_allowed(page: str) -> HTMLResponse:
    """Return the page with a policy that allows its one inline script. Users' text is escaped, so it adds no other."""
    (script,) = re.findall(r'<script type="module">(.*?)</script>', page, re.DOTALL)
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return HTMLResponse(page, headers={"Content-Security-Policy": f"{POLICY}; script-src 'sha256-{digest}'"})
