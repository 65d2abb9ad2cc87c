"""The broker process: it serves the app and runs the loops until its window closes."""

import logging
import os
import pkgutil
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from logging.handlers import RotatingFileHandler

from waitress.server import create_server

from paw.broker import app, control, loops
from paw.errors import PawError
from paw.mail import board
from paw.session import address, plan, services, spool
from paw.state import trust
from paw.state.model import MAX_AGENTS
from paw.state.project import Project
from paw.system import files

THREADS = 2 * MAX_AGENTS + 14  # every idle agent holds one in a long poll, and may have a hook under way too


def serve(project: Project) -> None:
    """Returns at once if the session does not want a broker."""
    with files.locked(project.folder / "broker-start.lock", 10, "a broker is running already"):
        session = project.session
        if not session or not services.wanted(session):
            return
        trust.settings(project, *plan.NEEDS_CONSENT)
        _start_logging(project)
        try:
            listener = address.listening_socket(session.bind, session.port)
        except OSError:  # someone took the port since it was chosen
            project.update_session(port=address.choose_port(project, session))
            session = project.require_session()
            listener = address.listening_socket(session.bind, session.port)
        address.advertise(project, session)
        server = create_server(
            app.Broker(project),
            sockets=[listener],
            threads=THREADS,
            max_request_body_size=spool.MAX_BYTES,
            inbuf_overflow=spool.MAX_BYTES,
            channel_request_lookahead=1,  # which lets a long poll notice that its client has gone
            channel_timeout=3600,
            connection_limit=200,
            asyncore_loop_timeout=30,
            asyncore_use_poll=True,
            ident="git-paw",
        )
        # This lock is the sign that the broker is up, so it is taken last.
        with files.locked(project.folder / "broker.lock", 10):
            control.record_start(project)
            board.progressed(project)
            logging.info("listening on %s", session.origin)
            for module in pkgutil.iter_modules(loops.__path__):
                threading.Thread(target=_keep_running, args=(project, module.name), daemon=True).start()
            server.run()
    sys.exit(128 + signal.SIGINT)  # waitress returns on Ctrl+C, which is no reason to stay down


def _keep_running(project: Project, name: str) -> None:
    pause = 0.5
    while True:
        try:
            import_module(f"{loops.__name__}.{name}").run(project)
            return
        except Exception as error:
            logging.error("the %s loop failed: %s", name, error, exc_info=not isinstance(error, PawError))
            time.sleep(pause := min(pause * 2, 30))


def _start_logging(project: Project) -> None:
    path = control.log_file(project)
    path.parent.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    handlers: list[logging.Handler] = [
        RotatingFileHandler(path, maxBytes=16 << 20, backupCount=1, errors="replace"),
        logging.StreamHandler(),
    ]
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=handlers)
    for noisy in ("waitress.queue", "watchfiles"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
