import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from paw.broker import calls
from paw.broker.verbs import docs_fetch
from paw.delivery.spool import Call
from paw.ops import callers

PAGES = {
    "/docs/llms.txt": "# Site\r\n- [Intro](intro.html): about ports\r\n- [Broker](a.html): its ports\r\n- [Z](z)\r\n",
    "/docs/a.html": "<nav>menu</nav>chrome<main><h1>Top</h1><p>A &amp;\n B</p><script>x()</script>"
    '<h2 id="one">First</h2><pre><code>a\n  b</code></pre><h3>Deep</h3><ul><li>item</li></ul>'
    "<h2>Second part</h2><p>end</p></main>footer",
    "/docs/b.md": "# Top\n## One\n```\n# comment\n```\n## Two\n",
    "/docs/big": "x" * (docs_fetch.MAX_BYTES + 1),
}


@pytest.fixture
def site():
    asked, ended = [], threading.Event()

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if self.path == "/docs/slow":
                ended.wait(10)
                return
            moved = {"/docs/old": "/docs/b.md", "/docs/away": "/private"}.get(self.path)
            self.send_response(302 if moved else 200 if self.path in PAGES else 404)
            self.send_header("Location", moved or "")
            self.send_header("Content-Type", "text/html" if self.path.endswith(".html") else "text/plain")
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(PAGES.get(self.path, "").encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(origin=f"http://127.0.0.1:{server.server_port}", asked=asked)
        ended.set()
        server.shutdown()


@pytest.fixture
def fetch(world, project, site):
    world.configure(f'docs_base_url = "{site.origin}/docs"')
    return lambda *words: calls.answer(
        calls.Context(project, callers.of_member("feat-a")), Call("", "docs-fetch.sh", list(words), "")
    )


def test_find_and_get(fetch, site):
    assert (
        fetch("find", "broker", "PORTS").text == "Broker\n  a.html\n  its ports\nIntro\n  intro.html\n  about ports\n"
    )
    assert fetch("find", "nothing").text.count("\n  ") == 5
    section = "## First\n\n```\na\n  b\n```\n\n### Deep\n\n- item\n"
    assert fetch("get", "a.html").text == f"# Top\n\nA & B\n\n{section}\n## Second part\n\nend\n"
    assert fetch("get", f"{site.origin}/docs/a.html#one").text == section
    assert fetch("get", "a.html", "second-part").text == "## Second part\n\nend\n"
    assert fetch("get", "old", "one").text == "## One\n```\n# comment\n```\n"
    assert fetch("get", "a.html", "absent").exit_code == 5


def test_only_pages_under_the_base_within_limits(fetch, site, monkeypatch):
    for page in ("../private", "%2e%2e/private", f"{site.origin}/docs-old/x", "/private", "away"):
        assert "is not under" in fetch("get", page).text
    assert site.asked == ["/docs/away"]
    assert "4 MiB" in fetch("get", "big").text
    assert fetch("get", "absent").exit_code == 3
    monkeypatch.setattr(docs_fetch, "MAX_SECONDS", 0.1)
    assert "timed out" in fetch("get", "slow").text


def test_no_site_is_assumed(project):
    reply = calls.answer(
        calls.Context(project, callers.of_member("feat-a")), Call("", "docs-fetch.sh", ["find", "x"], "")
    )
    assert reply.exit_code == 3 and "docs_base_url" in reply.text
