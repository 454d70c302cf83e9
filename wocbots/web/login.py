"""One password before a service's private pages. Sessions last twelve hours, or until a restart."""

import secrets
import time
from collections import deque

from cachetools import LRUCache
from fastapi import Depends, FastAPI, HTTPException, Request, params
from fastapi.responses import RedirectResponse, Response

from wocbots.errors import InputError
from wocbots.web.pages import SHARED_TEMPLATES, form_of
from wocbots.web.site import Site

SESSION_SECONDS = 12 * 3600
GUESSES_A_MINUTE = 10
REMEMBERED = 1000  # sessions, and addresses that guessed wrong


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
        if self._expiries.get(request.cookies.get(self._cookie, ""), 0) < time.time():
            raise HTTPException(303, "Sign in first.", {"Location": "/login"})
        request.state.signed_in = True

    async def ask(self) -> Response:
        return _form()

    async def sign_in(self, request: Request) -> Response:
        guess = (await form_of(request)).get("password", "").encode()
        address = request.client.host if request.client else ""
        failures = self._failures.setdefault(address, deque(maxlen=GUESSES_A_MINUTE))
        if len(failures) == GUESSES_A_MINUTE and failures[0] > time.time() - 60:
            return _form("Too many wrong passwords. Try again in a minute.", 429)
        if not secrets.compare_digest(guess, self._password):
            failures.append(time.time())
            return _form("That is not the password.", 403)
        return self._open_session(secure=request.url.scheme == "https")

    async def sign_out(self, request: Request) -> Response:
        self._expiries.pop(request.cookies.get(self._cookie, ""), None)
        response = RedirectResponse("/login", 303)
        response.delete_cookie(self._cookie)
        return response

    def _open_session(self, secure: bool) -> Response:
        """Sign the browser in. `secure` is only for HTTPS: Safari drops such a cookie by HTTP, even from localhost."""
        session = secrets.token_urlsafe(32)
        self._expiries[session] = time.time() + SESSION_SECONDS
        response = RedirectResponse(self._home, 303)
        response.set_cookie(self._cookie, session, httponly=True, samesite="strict", secure=secure)
        return response


def _form(problem: str = "", status: int = 200) -> Response:
    return SHARED_TEMPLATES.page("login.html", "Sign in", status, problem=problem)
