"""One password before a service's private pages. Sessions last twelve hours, or until a restart."""

import re
import secrets
import time
from collections import deque
from urllib.parse import urlencode

from cachetools import LRUCache
from fastapi import Depends, FastAPI, HTTPException, Request, params
from fastapi.responses import RedirectResponse, Response

from wocbots.errors import InputError
from wocbots.web.pages import SHARED_TEMPLATES, form_of
from wocbots.web.site import Site

SESSION_SECONDS = 12 * 3600
GUESSES_A_MINUTE = 10
REMEMBERED = 1000  # sessions, and addresses that guessed wrong
# A path on this site. Browsers read "//host" and "/\host" as other sites, and drop tabs and line breaks first.
OWN_PAGE = re.compile(r"/(?!/|log(in|out)\b)[!-\[\]-~]*")


def add_login(app: FastAPI, site: Site, password: str | None, service: str, home: str) -> params.Depends:
    """Add /login and /logout, and return the dependency for private routes. No password means no login."""
    if password is None:
        if not site.listen.is_loopback or site.behind_proxy:
            raise InputError("--no-login is only for pages on loopback, with no proxy. Leave it out.")
        return Depends(lambda: None)
    # The name is random: a host's ports share their cookies, and a proxy or a container hides our port.
    login = _Login(password, f"wocbots_{service}_{secrets.token_hex(4)}", home)
    app.get("/login")(login.ask)
    app.post("/login")(login.sign_in)
    app.post("/logout")(login.sign_out)
    return Depends(login.require)


class _Login:
    def __init__(self, password: str, cookie: str, home: str) -> None:
        self._password = password.encode()
        self._cookie = cookie
        self._home = home
        self._expiries: LRUCache[str, float] = LRUCache(REMEMBERED)
        self._failures: LRUCache[str, deque[float]] = LRUCache(REMEMBERED)

    async def require(self, request: Request) -> None:
        if not self._session_of(request):
            wanted = self._own_page(_page_behind(request))
            query = "" if wanted == self._home else f"?{urlencode({'next': wanted})}"
            raise HTTPException(303, "Sign in first.", {"Location": f"/login{query}"})
        request.state.signed_in = True

    async def ask(self, request: Request) -> Response:
        if self._session_of(request):
            return self._go_on(request)
        return _form(note="You are signed out." if "signed_out" in request.query_params else "")

    async def sign_in(self, request: Request) -> Response:
        guess = (await form_of(request)).get("password", "").encode()
        address = request.client.host if request.client else ""
        failures = self._failures.setdefault(address, deque(maxlen=GUESSES_A_MINUTE))
        if len(failures) == GUESSES_A_MINUTE and failures[0] > time.time() - 60:
            return _form("Too many wrong passwords. Try again in a minute.", 429)
        if not secrets.compare_digest(guess, self._password):
            failures.append(time.time())
            return _form("That is not the password.", 403)
        return self._open_session(request)

    async def sign_out(self, request: Request) -> Response:
        self._expiries.pop(request.cookies.get(self._cookie, ""), None)
        response = RedirectResponse("/login?signed_out=true", 303)
        response.delete_cookie(self._cookie)
        return response

    def _session_of(self, request: Request) -> str:
        """Return the browser's session, or "" if it has none that is still open."""
        session = request.cookies.get(self._cookie, "")
        return session if self._expiries.get(session, 0) >= time.time() else ""

    def _own_page(self, address: str) -> str:
        """Return the address if it is one of this site's pages, or else the home page."""
        return address if OWN_PAGE.fullmatch(address) else self._home

    def _go_on(self, request: Request) -> Response:
        return RedirectResponse(self._own_page(request.query_params.get("next", "")), 303)

    def _open_session(self, request: Request) -> Response:
        """Sign the browser in. A form that is sent again keeps its session, so that signing out leaves none open."""
        session = self._session_of(request) or secrets.token_urlsafe(32)
        self._expiries[session] = time.time() + SESSION_SECONDS
        response = self._go_on(request)
        secure = request.url.scheme == "https"  # Safari drops such a cookie by HTTP, even from localhost
        response.set_cookie(self._cookie, session, httponly=True, samesite="strict", secure=secure)
        return response


def _page_behind(request: Request) -> str:
    """Return the path and query of the page that was asked for or, for a form, of the page that it was on."""
    if request.method == "GET":
        path, query = request.scope["raw_path"].decode("latin-1"), request.url.query
    else:
        path, _, query = re.sub(r"^https?://[^/]*", "", request.headers.get("referer", "")).partition("?")
    return f"{path}?{query}" if query else path


def _form(problem: str = "", status: int = 200, note: str = "") -> Response:
    return SHARED_TEMPLATES.page("login.html", "Sign in", status, problem=problem, note=note)
