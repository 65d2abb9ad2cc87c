"""Listens on loopback, hands out addresses, and opens the browser."""

import logging
import os
import socket
import sys
import tempfile
import threading
import webbrowser
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from waitress.server import create_server

from paw.errors import PawError
from paw.review import syntax
from paw.state.project import Project
from paw.system import files
from paw.web import routes
from paw.web.app import App
from paw.web.guard import Guard
from paw.web.repositories import Repositories

USUAL_PORT = 9118  # the same each time, since a browser keeps unsent text by port
THREADS = 32  # each visible tab holds one while it waits for news
MAX_BODY_BYTES = 2 << 20
_LOOPBACK = "127.0.0.1"


class Server:
    """Serves from the moment that it is made, in threads that end with the process. `home` is where it was started."""

    def __init__(self, port: int | None, home: Project | None) -> None:
        listener = _listen(port)
        self.port: int = listener.getsockname()[1]
        self._guard = Guard()
        self._cleanup = ExitStack()
        logging.getLogger("waitress").setLevel(logging.ERROR)
        server = create_server(
            App(self._guard, routes.table(), Repositories(home)),
            sockets=[listener],
            threads=THREADS,
            max_request_body_size=MAX_BODY_BYTES,
            inbuf_overflow=MAX_BODY_BYTES,
            channel_request_lookahead=1,  # which lets a waiting call notice that its tab has gone
            asyncore_use_poll=True,
            ident="git-paw",
        )
        threading.Thread(target=server.run, daemon=True).start()
        threading.Thread(target=syntax.prepare, daemon=True).start()

    def new_address(self) -> str:
        """Return an address that lets one browser in."""
        return self._address(self._guard.new_key())

    def open_browser(self) -> None:
        """Show the page. The browser is given a private file that leads there, since anyone can read its arguments."""
        if not _has_browser():
            return
        files.data_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="web-", dir=files.data_folder()))
        path = Path(folder, "open.html")
        address = self._address(self._guard.new_key(partial(path.unlink, missing_ok=True)))
        files.write(path, f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">\n', 0o600)
        threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()

    def _address(self, key: str) -> str:
        """Put the key after the `#`, which a browser sends to no server and no proxy."""
        return f"http://{_LOOPBACK}:{self.port}/#key={key}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()


def _listen(port: int | None) -> socket.socket:
    """Listen on the port that was asked for; otherwise on the usual one, or failing that on any."""
    try:
        return socket.create_server((_LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is not None:
            reason = os.strerror(error.errno or 0).lower()
            raise PawError(f"cannot listen on port {port} ({reason}); choose another, or leave out --port") from error
    return socket.create_server((_LOOPBACK, 0))


def _has_browser() -> bool:
    """Say whether one can be opened. With no display, `webbrowser` would start a text browser in this terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
