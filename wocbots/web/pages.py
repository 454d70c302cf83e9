"""A service's web app and its templates.

    app = new_app(site)
    signed_in = add_login(app, site, password, service="game", home="/admin")
    app.include_router(researcher_routes, dependencies=[signed_in])
    async with serving_pages(app, site) as url: ...

A template begins with `{% extends "shell.html" %}` and fills the block `content`. An element with an id and
the attribute `data-live` is fetched again every two seconds.
"""

from urllib.parse import parse_qsl

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from wocbots.errors import DeniedError, InputError, LimitError, NotFoundError, StateError, WocbotsError
from wocbots.reports.page import template_environment
from wocbots.web.security import SecurityMiddleware
from wocbots.web.site import Site

_STATUSES = {InputError: 400, DeniedError: 403, NotFoundError: 404, StateError: 409, LimitError: 429}
_ROUTING_ERRORS = {
    404: "There is no page at this address. Check the link.",
    405: "This address can't be used that way. Nothing was changed.",  # such as a form's, opened from the history
}


class Templates:
    """The templates in each package's `templates` folder, and the shared ones. Every value is escaped."""

    def __init__(self, *packages: str) -> None:
        self.environment = template_environment(*packages, "wocbots.web")

    def page(self, template: str, title: str, status: int = 200, **values: object) -> HTMLResponse:
        return HTMLResponse(self.environment.get_template(template).render(title=title, **values), status)


SHARED_TEMPLATES = Templates()


def new_app(site: Site) -> FastAPI:
    """Return an app with the security middleware, whose handlers may raise any of our errors."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(SecurityMiddleware, site=site)
    app.add_exception_handler(WocbotsError, _error_response)
    app.add_exception_handler(RequestValidationError, _error_response)
    for status in _ROUTING_ERRORS:
        app.add_exception_handler(status, _error_response)
    app.mount("/shared", StaticFiles(packages=[("wocbots.web", "static")]))
    return app


async def form_of(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


def status_of(error: Exception) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, _ROUTING_ERRORS[error.status_code]
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, message = 400, f"{first['loc'][-1]!a}: {first['msg']}."
    else:
        status, message = status_of(error), str(error)
    if "text/html" in request.headers.get("accept", ""):
        return SHARED_TEMPLATES.page("refused.html", "That did not work", status, message=message)
    return JSONResponse({"error": message}, status)
