"""`wocbots game demo`"""

import signal
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from wocbots.errors import InputError, StateError
from wocbots.launch.ports import LOOPBACK, reserve
from wocbots.rpc.address import Address
from wocbots.web.passwords import password_source
from wocbots_cli.games.report import write_report

if TYPE_CHECKING:
    from wocbots.launch.processes import Entry, Processes, ServiceProcess

SETTINGS = Path(__file__).with_suffix(".toml")


def demo(
    out: Annotated[Path, Option(metavar="FILE", help="Where to keep the report.")] = Path("demo-report.html"),
    port: Annotated[int, Option(min=0, max=65535, help="The page's port; 0 picks a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    settings: Annotated[
        Path, Option(metavar="FILE", show_default=False, help="Try out other settings.")
    ] = SETTINGS,
) -> None:
    """Play a short game in your browser, with simulated team-mates and the VAE bot.

    \b
    Example:
      wocbots game demo
    """
    from wocbots.launch.processes import Processes

    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"Can't write the report as {out}. Give --out a file in a folder that exists.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    over = threading.Event()

    def notice(name: str, entry: "Entry") -> None:
        if entry["event"] == "game over":
            over.set()
        elif entry["event"] == "bot withdrew":
            echo(f"The team plays on without its bot. {entry['reason']}", err=True)

    with suppress(KeyboardInterrupt), TemporaryDirectory() as folder, Processes(notice) as processes:
        store = Path(folder, "demo.db")
        url = _start(processes, store, settings, port)
        echo(f"Play at {url}")
        password = password_source(Path(f"{store}.password"))
        echo(f"The researcher's view is at {url}/admin, and its password is in {password}", err=True)
        echo("Ctrl-C stops the demo.", err=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        _wait(over, processes.children)
        _keep_report(url, store, out)
        echo(f"The report is in {out}. Press Ctrl-C when you have finished with the page.", err=True)
        _wait(threading.Event(), processes.children)


def _start(processes: "Processes", store: Path, settings: Path, port: int) -> str:
    site, listen = reserve(Address(LOOPBACK, port)), f"--listen={LOOPBACK}:0"
    flags = "--store", store, "--settings", settings, "--web", site, listen
    game = processes.start("game", "serve", "game", *flags)
    processes.start("bot", "serve", "bot", "--game", game.address, listen)
    return f"http://{site}"


def _wait(event: threading.Event, children: "list[ServiceProcess]") -> None:
    while not event.wait(0.5):
        for child in children:
            if child.process.poll() is not None:
                raise StateError(f"The {child.name} service has stopped. Run the demo again.")


def _keep_report(url: str, store: Path, out: Path) -> None:
    """Save the report that the closing page shares, or else make one. Making a second would slow them both."""
    from urllib.request import ProxyHandler, build_opener

    from wocbots.data.writing import whole_file
    from wocbots.games.study_file import read_study

    key = next(game.report_key for game in read_study(store).games.values() if game.is_over)
    try:
        with build_opener(ProxyHandler({})).open(f"{url}/report/{key}") as response:
            page = response.read()
    except OSError:
        write_report(store, out)
    else:
        with whole_file(out) as draft:
            draft.write_bytes(page)
