"""Decides which requests come from the person's own page.

A browser sends a cookie to every port of a host, so any other local server that the person visits may learn it.
A one-time key therefore buys two secrets, and a call needs both: the cookie, which no script can read, and a token,
which the page keeps in storage that belongs to its own port and sends in a header. No other site can send that
header, so the token also stands against forged requests.
"""

import hashlib
import re
import secrets
from collections.abc import Callable
from typing import NamedTuple

TOKEN_HEADER = "X-Paw-Token"

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, a browser may send "null" as the page's own Origin
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

# Any port will do, since an ssh tunnel may listen on another than ours.
_LOOPBACK = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::(\d{1,5}))?")


class Pass(NamedTuple):
    cookie: str
    token: str


class Guard:
    """Knows the keys that are still unused, and the passes that were given for the others.

    Both are looked up by digest, so that the time taken says nothing about any.
    """

    def __init__(self) -> None:
        self._keys: dict[bytes, Callable[[], object]] = {}
        self._passes: set[bytes] = set()

    def new_key(self, when_used: Callable[[], object] = bool) -> str:
        key = secrets.token_urlsafe(24)
        self._keys[_digest(key)] = when_used
        return key

    def exchange(self, key: str) -> Pass | None:
        """Use a key up, and return the pass for it. Return None for a key that is wrong or has been used."""
        when_used = self._keys.pop(_digest(key), None)
        if not when_used:
            return None
        when_used()
        given = Pass(secrets.token_urlsafe(32), secrets.token_urlsafe(32))
        self._passes.add(_digest(*given))
        return given

    def admits(self, shown: Pass) -> bool:
        return _digest(*shown) in self._passes


def is_loopback(host: str) -> bool:
    """Say whether a Host header names this machine. Any other name may be a site's that resolves to it."""
    return bool(_LOOPBACK.fullmatch(host))


def is_own_origin(host: str, origin: str) -> bool:
    return origin == f"http://{host}"


def cookie_name(host: str) -> str:
    """Name the cookie after the port that the browser uses, so that two pages do not overwrite each other's."""
    found = _LOOPBACK.fullmatch(host)
    port = found[1] if found else None
    return f"git-paw-{port or 80}"


def _digest(*parts: str) -> bytes:
    return hashlib.blake2s(ascii(parts).encode()).digest()
