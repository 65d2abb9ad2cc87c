"""The Bottle app: the page's own files, which hold no data, and the calls, which are all POSTs of JSON."""

import json
import logging
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from bottle import Bottle, HTTPError, request, response

from paw.errors import Forbidden, PawError
from paw.system.text import jsonable, plain
from paw.web import guard
from paw.web.calls import Call
from paw.web.repositories import Repositories

Route = Callable[[Call], object]

COOKIE_SECONDS = 30 * 24 * 3600  # it is worth nothing once this process has ended
_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class App:
    def __init__(self, keeper: guard.Guard, routes: Mapping[str, Route], repositories: Repositories) -> None:
        self._guard = keeper
        self._routes = routes
        self._repositories = repositories
        paths = [path for path in _PAGE.rglob("*") if path.suffix in _TYPES]
        self._files = {path.relative_to(_PAGE).as_posix(): path.read_bytes() for path in paths}
        # The browser may keep the files. Their folder is new for each server, so it holds nothing of an earlier one's.
        folder = f"/page-{os.urandom(8).hex()}/"
        index = self._files.pop("index.html").replace(b"</head>", _preloads(self._files) + b"</head>")
        self._index = index.replace(b"/page/", folder.encode())
        self._bottle = Bottle()
        self._bottle.uninstall(True)
        self._bottle.default_error_handler = lambda error: _json({"error": error.body})
        self._bottle.add_hook("before_request", _check_host)
        self._bottle.route("/api/enter", "POST", self._enter)
        self._bottle.route("/api/<name>", "POST", self._call)
        self._bottle.route("/", "GET", lambda: self._index)
        self._bottle.route(folder + "<name:path>", "GET", self._file)

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        def start_guarded(status: str, headers: list[tuple[str, str]], *error: object) -> Any:
            return start_response(status, list((guard.HEADERS | dict(headers)).items()), *error)

        answer: Iterable[bytes] = self._bottle(environ, start_guarded)
        return answer

    def _file(self, name: str) -> bytes:
        if name not in self._files:
            raise HTTPError(404, "there is no such file")
        response.content_type = f"{_TYPES[Path(name).suffix]}; charset=utf-8"
        response.set_header("Cache-Control", "private, max-age=86400, immutable")
        return self._files[name]

    def _enter(self) -> bytes:
        _check_origin()
        return _answer(self._exchange_key, self._repositories)

    def _exchange_key(self, call: Call) -> object:
        given = self._guard.exchange(call.text("key"))
        if not given:
            raise HTTPError(401, "this address has been used; press Enter where `git paw web` runs, for a new one")
        name = guard.cookie_name(_host())
        response.set_cookie(name, given.cookie, path="/api/", max_age=COOKIE_SECONDS, httponly=True, samesite="strict")
        return {"token": given.token}

    def _call(self, name: str) -> bytes:
        _check_origin()
        token = request.environ.get("HTTP_" + guard.TOKEN_HEADER.upper().replace("-", "_"), "")
        if not any(self._guard.admits(guard.Pass(cookie, token)) for cookie in _cookies()):
            raise HTTPError(401, "open the address that `git paw web` printed")
        if name not in self._routes:
            raise HTTPError(404, "there is no such call")
        return _answer(self._routes[name], self._repositories)


def has_hung_up() -> bool:
    """Say whether the tab that made the present call has gone."""
    return bool(request.environ["waitress.client_disconnected"]())


def _preloads(files: Mapping[str, bytes]) -> bytes:
    """Link to every script that the board needs, which a browser would otherwise find one level of imports a trip."""
    needed = ["scripts/main.js"]
    for name in needed:
        for relative in re.findall(r' from "(\.[^"]+)";', files[name].decode()):
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(name), relative))
            if imported not in needed:
                needed.append(imported)
    return "".join(f'<link rel="modulepreload" href="/page/{name}">\n' for name in needed).encode()


def _host() -> str:
    return str(request.environ.get("HTTP_HOST", ""))


def _check_host() -> None:
    if not guard.is_loopback(_host()):
        raise HTTPError(403, "the page answers only to localhost; from another machine, use an ssh tunnel")


def _check_origin() -> None:
    if not guard.is_own_origin(_host(), request.environ.get("HTTP_ORIGIN", "")):
        raise HTTPError(403, "only the page itself may call")
    if request.content_type.partition(";")[0].strip() != "application/json":
        raise HTTPError(415, "Content-Type must be application/json")


def _cookies() -> list[str]:
    """List the values of our cookie. Other local servers' cookies come too, and `http.cookies` gives up on odd ones."""
    prefix = guard.cookie_name(_host()) + "="
    pairs = [pair.strip() for pair in request.environ.get("HTTP_COOKIE", "").split(";")]
    return [pair.removeprefix(prefix) for pair in pairs if pair.startswith(prefix)]


def _answer(route: Route, repositories: Repositories) -> bytes:
    """Call a route, and turn its result or its failure into JSON."""
    try:
        body = json.loads(request.environ["wsgi.input"].read())
    except (ValueError, RecursionError) as error:
        raise HTTPError(400, "the body is not valid JSON") from error
    try:
        return _json(route(Call(body, repositories)))
    except HTTPError:
        raise
    except UnicodeEncodeError as error:
        raise HTTPError(400, "a name in the call is not valid Unicode; reload the page") from error
    except PawError as error:
        raise HTTPError(403 if isinstance(error, Forbidden) else 400, plain(str(error))) from error
    except Exception as error:
        logging.error("%s failed: %r", request.path, error)
        raise HTTPError(500, f"git-paw failed: {error!r}; try it on the command line, which writes a log") from error


def _json(document: object) -> bytes:
    response.content_type = "application/json"
    return json.dumps(jsonable(document), separators=(",", ":")).encode()
