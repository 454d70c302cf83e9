"""Start-up of the game service."""

import asyncio
import gc
from dataclasses import dataclass
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from game_service.controller import StudyController
from game_service.desk import HOME, Desk
from game_service.downloads import Downloads
from game_service.player_pages import player_routes
from game_service.researcher_forms import form_routes
from game_service.researcher_pages import page_routes
from game_service.servicer import game_service
from wocbots.access import GAME
from wocbots.games.rules.settings import StudySettings
from wocbots.games.study_file import hosting_study
from wocbots.rpc.address import Address
from wocbots.rpc.security.tls import Bundle
from wocbots.rpc.server import serving
from wocbots.web.login import add_login
from wocbots.web.pages import new_app
from wocbots.web.passwords import find_password
from wocbots.web.site import Site, serving_pages

TICK_SECONDS = 0.05


@dataclass(frozen=True)
class GameSetup:
    store: Path
    settings: StudySettings | None  # None goes on with those in the store
    site: Site
    password_file: Path | None  # None turns the login off


async def serve_game(setup: GameSetup, listen: Address, bundle: Bundle | None) -> None:
    if bundle:
        bundle.require(GAME.host)
    with hosting_study(setup.store, setup.settings) as store:
        controller = StudyController(store)
        gc.freeze()  # or each full collection would walk every imported module, and delay answers by 0.15 s
        app, service = game_app(controller, setup), game_service(controller)
        async with serving_pages(app, setup.site), serving(service, listen, bundle):
            try:
                while True:
                    controller.tick()
                    await asyncio.sleep(TICK_SECONDS)
            finally:
                controller.dismiss_watchers()


def game_app(controller: StudyController, setup: GameSetup) -> FastAPI:
    app, downloads = new_app(setup.site), Downloads(setup.store, controller.study.settings.bots.gamma)
    app.include_router(player_routes(controller, downloads))
    password = find_password(setup.password_file) if setup.password_file else None
    signed_in = add_login(app, setup.site, password, service="game", home=HOME)
    desk = Desk(controller)
    for routes in (page_routes(desk, downloads), form_routes(desk)):
        app.include_router(routes, prefix=HOME, dependencies=[signed_in])
    app.mount("/static", StaticFiles(packages=[("game_service", "static")]))
    return app
