"""The broker's HTTP door, as one Bottle app. A secret as the first part of the path names the caller."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

from bottle import Bottle, HTTPError, HTTPResponse, request, response

import paw
from paw.agent import broker_address
from paw.branches import finish
from paw.broker import calls
from paw.delivery import spool
from paw.errors import Forbidden, PawError
from paw.mail import board, log, post, protocol
from paw.mail.protocol import Invalid
from paw.state.model import SUPERVISOR
from paw.state.project import Project

T = TypeVar("T")


class Broker:
    def __init__(self, project: Project) -> None:
        self.project, self.started = project, time.time()
        self._open_bind = not broker_address.is_loopback(project.require_session().bind)
        self._members: dict[bytes, tuple[str, str]] = {}
        self._app = app = Bottle(catchall=False)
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
        if refusal := self._admit(environ):
            body = json.dumps({"error": refusal[1]}).encode()
            start_response(refusal[0], [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
            return [body]
        answer: Iterable[bytes] = self._app(environ, start_response)
        return answer

    def _admit(self, environ: dict[str, Any]) -> tuple[str, str] | None:
        """Find out who is calling, or why they may not."""
        if not self._open_bind and not _names_loopback(f"//{environ.get('HTTP_HOST', '')}"):
            return "403 Forbidden", "forbidden host"
        if "HTTP_ORIGIN" in environ and not _names_loopback(environ["HTTP_ORIGIN"]):
            return "403 Forbidden", "forbidden origin"
        secret, _, rest = environ["PATH_INFO"][1:].partition("/")
        environ["paw.caller"] = caller = self._member(secret)
        if caller:
            environ["PATH_INFO"] = f"/{rest}"
        elif environ["PATH_INFO"] != "/status":
            return "403 Forbidden", "a secret is required: use $GIT_PAW_BROKER_URL, or `git paw broker url`"
        return None

    def _member(self, secret: str) -> str | None:
        """Looked up by digest, so that the time taken says nothing about any secret."""
        project = self.project
        if (digest := _digest(secret)) not in self._members and len(secret) == 32:
            secrets = {agent.id: agent.secret for agent in project.agents.all()}
            secrets[SUPERVISOR] = project.require_session().secret
            self._members = {_digest(value): (member, value) for member, value in secrets.items()}
        member, value = self._members.get(digest, (None, None))
        if member in (None, SUPERVISOR):
            return member
        agent = project.agents.get(member)  # it may have been removed since
        return member if agent and agent.secret == value else None

    def publish(self) -> bytes:
        finish.publish(self.project, _body(), _caller())
        response.status = 202
        return b""

    def call(self) -> bytes:
        context = calls.Context(self.project, _caller(), hung_up=_hung_up())
        reply = calls.answer(context, spool.decode(request.environ["wsgi.input"].read()))
        response.status, response.content_type = reply.status, "text/plain; charset=utf-8"
        return reply.text.encode(errors="replace")

    def watch(self) -> bytes:
        if not isinstance(body := _body(), dict):
            raise Invalid("the body must be a JSON object")
        member = protocol.identifier("agent_id", body.get("agent_id"))
        path = os.path.realpath(protocol.filled_in("worktree_path", body.get("worktree_path")).replace("\0", ""))
        agent = self.project.agents.get(_caller())
        if agent and (agent.id, agent.path) != (member, path):
            raise Forbidden("a worker may register only its own worktree")
        if not board.watched(self.project).get(path):
            entry = board.Watched(member, str(body.get("cli") or ""), log.head(self.project.db))
            board.watched(self.project).put(path, entry)
        response.status = 202
        return b""

    def messages(self, owner: str) -> bytes:
        if not owner.isascii() or not owner.replace("-", "").replace("_", "").isalnum() or owner != owner.lower():
            raise Invalid("invalid agent_id", value=owner[:100], detail="an inbox is named by a-z, 0-9, _ and -")
        if _caller() not in (SUPERVISOR, owner):
            raise Forbidden(f"{_caller()} may not read the inbox of {owner}")
        since = _number("since")
        entries = self._polled(lambda: post.inbox(self.project, owner, since))
        return _json({"messages": [entry.envelope for entry in entries], "last_seq": log.cursor(entries, since)})

    def log(self) -> bytes:
        since = _number("since")
        entries = self._polled(lambda: post.events(self.project, since, _caller()))
        return _json(post.events_page(self.project, entries, since))

    def status(self) -> bytes:
        identity = {
            "git_paw": True,
            "version": paw.__version__,
            "uptime_seconds": int(time.time() - self.started),
            "repo_root": str(self.project.root),
        }
        if not _caller():
            return _json(identity)
        return _json({**identity, "agents": board.members(self.project), "wave": board.wave(self.project)})

    def _polled(self, read: Callable[[], list[T]]) -> list[T]:
        """With `wait`, hold the request until there is something to read."""
        return self.project.db.until(read, min(_number("wait"), post.MAX_WAIT_SECONDS), _hung_up())


def _translating(route: Callable[..., T]) -> Callable[..., T | bytes]:
    """One request's failure is that request's alone."""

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
    response.status, response.content_type = status, "application/json"
    return json.dumps(document).encode()


def _body() -> Any:
    if request.content_type.partition(";")[0].strip() != "application/json":
        raise HTTPError(415, "Content-Type must be application/json")
    try:
        return json.loads(request.environ["wsgi.input"].read())
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the body is not valid JSON: {error}") from error


def _caller() -> str:
    return str(request.environ["paw.caller"] or "")


def _hung_up() -> Callable[[], bool]:
    return request.environ.get("waitress.client_disconnected") or (lambda: False)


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
