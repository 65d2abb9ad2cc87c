"""The broker's HTTP door, as one Bottle app. A secret as the first part of the path names the caller."""

import hashlib
import json
import logging
import re
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

from bottle import Bottle, HTTPError, HTTPResponse, request, response

import paw
from paw.agent import broker_address
from paw.broker import calls
from paw.delivery import spool
from paw.errors import Forbidden, PawError
from paw.mail import log, protocol
from paw.mail.protocol import Invalid
from paw.ops import callers, coordination, reports
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR
from paw.state.project import Project

T = TypeVar("T")
SECRET_LENGTH = 32


class Broker:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.started = time.time()
        self._open_bind = not broker_address.is_loopback(project.require_session().bind)
        self._members: dict[bytes, tuple[str, str]] = {}
        app = Bottle(catchall=False)
        self._app = app
        app.uninstall(True)
        app.install(_translating)
        app.default_error_handler = lambda error: _json({"error": error.body}, error.status_code)
        app.route("/publish", "POST", self.publish)
        app.route("/call", "POST", self.call)
        app.route("/watch", "POST", self.watch)
        app.route("/messages/<owner:path>", "GET", self.messages)
        app.route("/log", "GET", self.log)
        app.route("/status", "GET", self.status)

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        refusal = self._admit(environ)
        if refusal:
            body = json.dumps({"error": refusal}).encode()
            headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
            start_response("403 Forbidden", headers)
            return [body]
        answer: Iterable[bytes] = self._app(environ, start_response)
        return answer

    def _admit(self, environ: dict[str, Any]) -> str | None:
        """Find out who is calling, or return why they may not."""
        if not self._open_bind and not _names_loopback(f"//{environ.get('HTTP_HOST', '')}"):
            return "forbidden host"
        if "HTTP_ORIGIN" in environ and not _names_loopback(environ["HTTP_ORIGIN"]):
            return "forbidden origin"
        secret, _, rest = environ["PATH_INFO"][1:].partition("/")
        member = self._member(secret)
        environ["paw.member"] = member
        if member:
            environ["PATH_INFO"] = f"/{rest}"
        elif environ["PATH_INFO"] != "/status":
            return "a secret is required: use $GIT_PAW_BROKER_URL, or `git paw broker url`"
        return None

    def _member(self, secret: str) -> str | None:
        """Find whose secret it is. It is looked up by digest, so that the time taken says nothing about any."""
        digest = _digest(secret)
        if digest not in self._members and len(secret) == SECRET_LENGTH:
            self._read_secrets()
        if digest not in self._members:
            return None
        member, known = self._members[digest]
        if member == SUPERVISOR:
            return member
        agent = self.project.agents.get(member)  # it may have been removed since
        return member if agent and agent.secret == known else None

    def _read_secrets(self) -> None:
        secrets = {agent.id: agent.secret for agent in self.project.agents.all()}
        secrets[SUPERVISOR] = self.project.require_session().secret
        self._members = {_digest(secret): (member, secret) for member, secret in secrets.items()}

    def publish(self) -> bytes:
        reports.publish(self.project, _caller(), _body())
        response.status = 202
        return b""

    def call(self) -> bytes:
        call = spool.decode(request.environ["wsgi.input"].read())
        reply = calls.answer(calls.Context(self.project, _caller()), call)
        response.status = reply.status
        response.content_type = "text/plain; charset=utf-8"
        return reply.text.encode(errors="replace")

    def watch(self) -> bytes:
        body = _body()
        if not isinstance(body, dict):
            raise Invalid("the body must be a JSON object")
        member = protocol.identifier("agent_id", body.get("agent_id"))
        folder = protocol.filled_in("worktree_path", body.get("worktree_path")).replace("\0", "")
        coordination.watch(self.project, _caller(), member, folder, str(body.get("cli") or ""))
        response.status = 202
        return b""

    def messages(self, owner: str) -> bytes:
        if not re.fullmatch(r"[a-z0-9_-]+", owner) or not owner.strip("_-"):
            raise Invalid("invalid agent_id", value=owner[:100], detail="an inbox is named by a-z, 0-9, _ and -")
        since = _number("since")
        entries = coordination.protocol_inbox(self.project, _caller(), owner, since, _number("wait"))
        return _json({"messages": [entry.envelope for entry in entries], "last_seq": log.cursor(entries, since)})

    def log(self) -> bytes:
        return _json(coordination.events(self.project, _caller(), _number("since"), _number("wait")))

    def status(self) -> bytes:
        """Say which broker this is, and to a member also who else is there."""
        document = {
            "git_paw": True,
            "version": paw.__version__,
            "uptime_seconds": int(time.time() - self.started),
            "repo_root": str(self.project.root),
        }
        if request.environ["paw.member"]:
            document |= coordination.roster(self.project, _caller())._asdict()
        return _json(document)


def _translating(route: Callable[..., T]) -> Callable[..., T | bytes]:
    """Wrap a route so that its failure becomes a JSON reply."""

    def translated(**names: str) -> T | bytes:
        try:
            return route(**names)
        except Invalid as error:
            return _json(error.reply, 400)
        except PawError as error:
            return _json({"error": str(error)}, 403 if isinstance(error, Forbidden) else 400)
        except HTTPResponse:
            raise
        except Exception as error:
            logging.exception("%s %s failed", request.method, request.path)
            return _json({"error": f"the broker failed: {error}"}, 500)

    return translated


def _json(document: object, status: int = 200) -> bytes:
    response.status = status
    response.content_type = "application/json"
    return json.dumps(document).encode()


def _body() -> Any:
    if request.content_type.partition(";")[0].strip() != "application/json":
        raise HTTPError(415, "Content-Type must be application/json")
    try:
        return json.loads(request.environ["wsgi.input"].read())
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the body is not valid JSON: {error}") from error


def _caller() -> Caller:
    caller = callers.of_member(request.environ["paw.member"])
    hung_up = request.environ.get("waitress.client_disconnected")
    return caller._replace(hung_up=hung_up) if hung_up else caller


def _number(name: str) -> int:
    text = request.query.get(name, "0")
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise Invalid(f"{name} must be a whole number from 0 up")
    return int(text)


def _digest(secret: str) -> bytes:
    return hashlib.blake2s(secret.encode()).digest()


@lru_cache(maxsize=64)
def _names_loopback(url: str) -> bool:
    try:
        return broker_address.is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
