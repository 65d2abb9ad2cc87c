"""The broker process: it serves the app and runs the loops until its window closes."""

import logging
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from logging.handlers import RotatingFileHandler

from paw.agent import broker_address
from paw.broker import app, loops
from paw.broker.server import Server
from paw.delivery import services
from paw.errors import PawError
from paw.mail import board
from paw.panes import broker_runs
from paw.session import preflight
from paw.state import trust
from paw.state.model import Session
from paw.state.project import Project
from paw.system import files


def serve(project: Project) -> None:
    """Run the broker. Return at once if the session does not want one."""
    with files.locked(project.folder / "broker-start.lock", 10, "a broker is running already"):
        session = project.session
        if not session or not services.wanted(session):
            return
        trust.settings(project, *preflight.NEEDS_CONSENT)
        os.environ.pop(services.ARENAS, None)  # it is not for the programs that the broker starts
        _start_logging(project)
        listener = _listen(project, session)
        session = project.require_session()
        broker_address.advertise(project, session)
        server = Server(app.Broker(project), listener)
        project.db.tune_for_load()
        sys.setswitchinterval(0.001)  # or a loop with a backlog holds up each step of a request for 5 ms

        # This lock is the sign that the broker is up, so it is taken last.
        with files.locked(project.folder / "broker.lock", 10):
            broker_runs.record_start(project)
            board.progressed(project)
            logging.info("listening on %s", session.origin)
            for name in loops.ON_A_HOST if project.is_hosted else loops.LOOPS:
                threading.Thread(target=_keep_running, args=(project, name), daemon=True).start()
            server.run()


def _listen(project: Project, session: Session) -> socket.socket:
    try:
        return broker_address.listening_socket(session.bind, session.port)
    except OSError:  # someone took the port since it was chosen
        port = broker_address.choose_port(project, session)
        project.update_session(port=port)
        return broker_address.listening_socket(session.bind, port)


def _keep_running(project: Project, name: str) -> None:
    pause = 0.5
    while True:
        try:
            import_module(f"{loops.__name__}.{name}").run(project)
            return
        except Exception as error:
            logging.error("the %s loop failed: %s", name, error, exc_info=not isinstance(error, PawError))
            pause = min(pause * 2, 30)
            time.sleep(pause)


def _start_logging(project: Project) -> None:
    path = broker_runs.log_file(project)
    path.parent.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    handlers: list[logging.Handler] = [
        RotatingFileHandler(path, maxBytes=16 << 20, backupCount=1, errors="replace"),
        logging.StreamHandler(),
    ]
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=handlers)
    handlers[1].addFilter(lambda record: record.name != "messages")  # the window is for faults
    for noisy in ("waitress.queue", "watchfiles"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
