"""Who gets in to the page's server, and what it tells a browser to allow."""

import json
import re
import socket
import stat
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from paw.web.board import LONGEST_WAIT_SECONDS
from paw.web.server import THREADS
from tests.web.kit import CALLS, Served
from tests.world import ROOT, World, wait_for


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("guard"))
    yield world
    world.close()


@pytest.fixture(scope="module")
def page(machine):
    with Served(machine) as served:
        yield served.enter()


def status(page, path="/api/repositories", body="{}", **headers):
    return page.request("POST", path, body, {name.replace("_", "-"): value for name, value in headers.items()}).status


def test_a_key_works_once(page):
    assert status(page) == 200
    for key in (page.key, "", "wrong", "\ud800"):
        assert status(page, "/api/enter", json.dumps({"key": key})) == 401


def test_the_cookie_alone_opens_no_call_and_neither_does_the_token(page):
    """The cookie is what a server on another port is sent."""
    assert {"httponly", "samesite=strict"} <= set(page.set_cookie.lower().split("; "))
    cookie = page.headers["Cookie"].partition("=")[2]
    assert "approve" in CALLS
    for name in CALLS:
        assert status(page, f"/api/{name}", X_Paw_Token=None) == 401
    assert status(page, X_Paw_Token=cookie) == 401
    assert status(page, Cookie=None) == 401
    assert status(page, "/api/enter", json.dumps({"key": cookie})) == 401


def test_other_servers_cookies_do_not_lock_the_person_out(page):
    name = page.headers["Cookie"].partition("=")[0]
    assert status(page, Cookie=f'odd={{"a": "b c"}}; {name}=planted; {page.headers["Cookie"]}; bare') == 200


@pytest.mark.parametrize("host", ["example.test", "localhost.example.test", "localhost:80@example.test", ""])
def test_only_loopback_names_are_answered(page, host):
    assert page.request("GET", "/", headers={"Host": host}).status == 403
    assert status(page, Host=host, Origin=f"http://{host}") == 403


def test_only_the_pages_own_origin_may_call(page):
    for origin in (None, "null", "http://example.test", "http://127.0.0.1:1", f"http://localhost:{page.port}"):
        assert status(page, Origin=origin) == 403
        assert status(page, "/api/enter", Origin=origin) == 403
    assert status(page, Content_Type="text/plain") == 415
    assert page.request("GET", "/api/repositories").status == 405
    assert "Access-Control-Allow-Origin" not in page.request("OPTIONS", "/api/repositories").headers


def test_every_answer_has_the_policy_and_only_the_pages_files_are_served(page):
    [folder] = set(re.findall(r'"(/page-\w+)/', page.request("GET", "/").body.decode()))
    paths = ("/", f"{folder}/scripts/main.js", f"{folder}/../app.py", f"{folder}/%2e%2e/guard.py")
    replies = [page.request("GET", path) for path in paths]
    assert [reply.status for reply in replies] == [200, 200, 404, 404]
    assert page.request("POST", "/api/repositories", "{}").headers["Cache-Control"] == "no-store"
    for reply in replies:
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
    [listener] = [one for one in psutil.Process(page.process.pid).net_connections() if one.status == "LISTEN"]
    assert listener.laddr.ip == "127.0.0.1"


def test_bad_calls_get_a_reason(page):
    for body in ("", "[]", "[" * 100_000, '{"repository": 7}', '{"repository": "../x"}', '{"repository": "ab"}'):
        reply = page.request("POST", "/api/choices", body)
        assert reply.status == 400 and json.loads(reply.body)["error"]


def test_closed_tabs_leave_no_thread_waiting(page):
    page.board_when(bool)
    body = json.dumps({"seen": page("board", seen=10**9)["count"]})
    tabs = [page.send("POST", "/api/board", body) for _ in range(THREADS - 1)]
    assert status(page) == 200  # by which time the others have a thread each
    tabs.append(page.send("POST", "/api/board", body))
    for tab in tabs:
        tab.close()
    process = psutil.Process(page.process.pid)
    wait_for(lambda: len(process.net_connections()) == 1, LONGEST_WAIT_SECONDS - 2)


def test_the_page_parses_no_text_as_markup_and_names_no_other_site():
    for path in (ROOT / "paw/web/page").rglob("*.*"):
        text = path.read_text().replace("http://www.w3.org/2000/svg", "")
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|eval\(|https?://\w| style=", text), path


def test_a_worker_or_another_ai_cannot_serve_it(machine):
    assert "a worker may not" in machine.paw("web", env={"GIT_PAW_AGENT_ID": "feat-a"}, code=1).stderr
    assert "an AI may not" in machine.paw("web", env={"CLAUDECODE": "1"}, cwd=machine.base, code=1).stderr


def test_a_port_that_is_taken_is_named(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in machine.paw("web", "--port", port, code=1).stderr


def test_the_browser_is_given_a_private_file_and_no_key(machine):
    given = machine.records / "browser"
    browser = machine.program("browser", f'echo "$@" >{given}')
    with Served(machine, words=(), env={"BROWSER": str(browser)}) as served:
        argument = wait_for(lambda: given.exists() and given.read_text().strip())
        path = Path(urlsplit(argument).path)
        [key] = re.findall(r"#key=([\w-]+)", path.read_text())
        assert key not in argument and stat.S_IMODE(path.stat().st_mode) == 0o600
        assert status(served, "/api/enter", json.dumps({"key": key})) == 200
        assert not path.exists()
        assert served.end() == 0
    assert not path.parent.exists()
