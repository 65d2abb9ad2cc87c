"""The page itself, in Chromium. Any error in its console fails a test, and so does any request to another origin.

Read text with `text_content`: rows and files have `content-visibility: auto`, so `inner_text` is empty until a frame.
"""

import json
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from paw.web.board import LONGEST_WAIT_SECONDS
from tests.hosts.test_doors import DIALOG, with_asker
from tests.web import scene
from tests.web.kit import Served, chromium
from tests.world import wait_for

pytestmark = pytest.mark.browser

LINES = "".join(f"value_{number} = {number}\n" for number in range(1, 21))
MARKUP = "<img src=x onerror=window.ran=1>"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"><script>top.ran = 1</script></svg>\n'
# A busy browser handles the keys that have piled up before any other event.
IN_ONE_TASK = """(keys) => {
  for (const key of keys) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as running:
        yield running


@pytest.fixture
def tab(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
    page = context.new_page()
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda said: "Failed to load resource" in said.text or troubles.append(said.text))
    page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or troubles.append(sent.url))
    yield page
    context.close()
    assert not troubles


def review(tab, address):
    tab.goto(address)
    tab.wait_for_selector(".row")
    tab.keyboard.press("R")
    tab.wait_for_selector(".line")


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def select(tab, label):
    tab.click(f".row:has(strong:text-is('{label}'))")
    tab.wait_for_selector(f".detail h1:text-is('{label}')")


@contextmanager
def holding(tab, address):
    """Keep the requests for an address from the server until the block ends."""
    held = []
    tab.route(address, lambda route: held.append(route))
    yield
    tab.route(address, lambda route: route.continue_())
    for route in held:
        route.continue_()


def comments(world):
    return [(one["line"], one["last_line"], one["text"]) for one in world.json("review", "a")["comments"]]


def test_triage_in_a_real_session(world, served, tab):
    tab.goto(served.address)
    tab.wait_for_selector("text=No agents yet")
    scene.build(world)
    tab.wait_for_selector(".row:has-text('feat/coupons'):has-text('passed'):has-text('1 conflict'):has-text('tokens')")
    tab.wait_for_selector(".urgent:has(strong:text-is('feat/stripe')):has(strong:text-is('docs/returns'))")
    wait_for(lambda: tab.title() == "(2) git-paw", explain=tab.title)

    select(tab, "docs/returns")
    tab.get_by_label("Answer docs/returns").fill("It is 30 days.")
    press(tab, "Control+Enter")
    tab.wait_for_selector(".preview .output:has-text('It is 30 days.')")
    select(tab, "feat/stripe")
    tab.click(".choices button:has-text('Yes')")
    tab.wait_for_selector(".urgent", state="detached")

    press(tab, "M")
    tab.wait_for_selector("li:has-text('feat/gift-cards starts after feat/coupons')")
    tab.wait_for_selector("li:has-text('feat/receipts is blocked by feat/stripe')")
    wait_for(lambda: tab.locator(".arc").count() == 3)
    tab.click("text=Both sides")
    tab.wait_for_selector(".side:first-child .clashing:has-text('coupons.apply')")
    tab.wait_for_selector(".side:last-child .clashing:has-text('goods >= 5000')")

    press(tab, "B")
    select(tab, "feat/coupons")
    press(tab, "R")
    tab.click(".line.added .number >> nth=1")
    tab.keyboard.type("Import only what you use")
    press(tab, "Control+Enter")
    tab.click("text=Send 1 comment")
    tab.wait_for_selector(".note .chip span:text-is('sent')")
    press(tab, "q")
    tab.wait_for_selector(".preview .output:has-text('Import only what you use')")

    press(tab, "s")
    tab.click("dialog >> button:has-text('Stop')")
    tab.wait_for_selector(".row:has-text('feat/coupons'):has-text('stopped')")
    press(tab, "n")
    tab.get_by_label("Task", exact=True).fill("Add a wish list")
    press(tab, "Control+Enter")
    tab.wait_for_selector(".row:has-text('wish-list'):has-text('shop')")


def test_a_review_by_keyboard_lands_only_what_was_read(world, crew, served, tab):
    world.commit({"f.py": LINES})
    agent = crew.add("a", {"f.py": LINES.replace("= 10\n", "= 'ten'\n"), "g.py": "one\ntwo\nthree\n"})
    review(tab, served.address)
    tab.wait_for_selector(".file[aria-label='f.py'] .line")
    assert tab.locator(".added mark.syntax-string").all_text_contents() == ["'ten'"]
    press(tab, "d")
    tab.wait_for_selector(".pair:has(.removed):has(.added)")
    press(tab, "v")
    tab.wait_for_selector(".line:has-text('three')")
    press(tab, "j", "J", "c")
    tab.keyboard.type("Both of these")
    press(tab, "Control+Enter")
    tab.wait_for_selector(".pair:has-text('two') + .note:has-text('not sent yet')")
    assert comments(world) == [(1, 2, "Both of these")]
    assert tab.locator(".files:focus").count() == 1  # so that Page Down still scrolls

    read = crew.tip("a")
    world.commit({"unread.py": "new\n"}, cwd=agent.path)
    press(tab, "L")  # with no broker, that commit has rung no bell
    tab.wait_for_selector(f"dialog:has-text('{read[:7]}'):has-text('newer commits are left out')")
    tab.wait_for_selector("text=It has committed again")
    press(tab, "Enter")
    tab.wait_for_selector(".report[data-state=succeeded]:has-text('Landed a')")
    assert crew.files() == {"f.py", "g.py"}
    press(tab, "u")
    tab.wait_for_selector(".file[aria-label='unread.py']")
    assert tab.locator(".file").count() == 1


def test_a_withdrawn_commit_does_not_land_and_the_page_leads_to_the_new_one(world, crew, served, tab):
    agent = crew.add("a", {"f.py": "first = 1\n"})

    def amend(text):
        world.write({"f.py": text}, agent.path)
        world.git("commit", "--amend", "-am", "Amended", cwd=agent.path)

    review(tab, served.address)
    amend("second = 2\n")
    press(tab, "L")
    tab.wait_for_selector(".report[data-state=failed]:has-text('no longer on its branch')")
    assert not tab.locator("dialog").count()
    tab.click(".callout:has-text('no longer on its branch') button")
    tab.wait_for_selector(".line:has-text('second')")

    press(tab, "L")
    tab.wait_for_selector("dialog")
    amend("third = 3\n")
    press(tab, "Enter")
    tab.wait_for_selector(".report[data-state=failed]:has-text('is no longer on it:')")
    assert not crew.files()
    tab.click(".callout:has-text('no longer on its branch') button")
    tab.wait_for_selector(".line.removed:has-text('second')")


def test_comments_and_marks_outlast_a_reload_and_a_lost_server(world, crew, tab):
    crew.add("a", {"f.py": LINES, "g.py": "one\n"})
    with Served(world) as first:
        review(tab, first.address)
        tab.click(".line[data-number='3'] .sign")
        tab.keyboard.type("Half a thou")
        tab.reload()
        assert tab.input_value(".line[data-number='3'] + .note textarea") == "Half a thou"
    tab.wait_for_selector(".connection:has-text('Lost the server')")
    tab.fill(".note textarea", "Half a thought")
    press(tab, "Control+Enter")
    tab.check(".file[aria-label='g.py'] input")
    tab.wait_for_selector("text=kept in this browser")

    with Served(world, first.port) as second:
        tab.wait_for_selector(".connection:has-text('has been restarted')")
        tab.context.new_page().goto(second.address)
        tab.wait_for_selector(".note:has-text('not sent yet')")
        assert comments(world) == [(3, 3, "Half a thought")]
        wait_for(lambda: tab.evaluate("localStorage.length") == 1)  # only the token
        tab.reload()
        tab.wait_for_selector("text=1 of 2 viewed")


def test_a_new_address_in_the_same_tab_carries_on_with_the_review(world, crew, tab):
    crew.add("a", {"f.py": LINES})
    with Served(world) as first:
        review(tab, first.address)
    tab.click(".line[data-number='3'] .sign")
    tab.keyboard.type("Written offline")
    press(tab, "Control+Enter")
    with Served(world, first.port) as second:
        tab.goto(second.address)
        tab.wait_for_selector(".note:has-text('not sent yet')")
        assert comments(world) == [(3, 3, "Written offline")]
        assert "key" not in tab.url
        press(tab, "s")
        assert tab.text_content(".report[data-state=failed] p").startswith("a is not running")


def test_more_windows_than_the_browser_has_connections_all_stay_live(world, crew, served, tab):
    crew.add("a")
    tab.goto(served.address)
    tab.wait_for_selector(".row")
    queued_ms = []
    tab.context.on("response", lambda answer: queued_ms.append(answer.request.timing["requestStart"]))
    windows = [tab.context.new_page() for _ in range(7)]
    for window in windows:
        window.goto(served.origin)
        window.wait_for_selector(".row")
    press(tab, "R")
    tab.wait_for_selector(".line")
    world.paw("note", "a", "Seen everywhere")
    for window in windows:
        window.wait_for_selector(".row:has-text('Seen everywhere')")
    assert max(queued_ms) < LONGEST_WAIT_SECONDS * 1000 / 2  # none has queued behind those that wait for news


def test_two_tabs_share_what_is_being_written(world, crew, served, tab):
    crew.add("a", {"f.py": LINES})
    review(tab, served.address)
    tab.click(".line[data-number='3'] .sign")
    tab.keyboard.type("One")
    other = tab.context.new_page()
    other.goto(tab.url)
    other.fill(".line + .note textarea", "One, two")
    wait_for(lambda: tab.input_value(".note textarea") == "One, two")
    tab.keyboard.type(", three")
    press(tab, "Control+Enter")
    other.wait_for_selector(".note:has-text('not sent yet')")
    assert comments(world) == [(3, 3, "One, two, three")]
    other.wait_for_selector("textarea", state="detached")

    press(tab, "q")
    press(other, "Escape", "q")
    tab.wait_for_selector(".composer textarea")
    other.fill(".composer textarea", "A message")
    wait_for(lambda: tab.input_value(".composer textarea") == "A message")


def test_a_double_click_acts_once_and_typing_never_turns_into_shortcuts(world, crew, served, tab):
    crew.add("a")
    crew.add("b")
    asked = []
    tab.on("request", lambda sent: asked.append(sent.url.rpartition("/")[2]))
    review(tab, served.address)
    tab.dblclick("button:has-text('Approve and land')")
    tab.wait_for_selector("dialog")
    assert asked.count("choices") == 1
    press(tab, "Escape")
    press(tab, "q")

    select(tab, "a")
    press(tab, "t")
    tab.keyboard.type("Plea")
    world.paw("remove", "a")
    tab.wait_for_selector(".detail h1:text-is('b')")
    tab.keyboard.type("se verify this")
    assert "run" not in asked and not tab.locator("dialog").count()
    press(tab, "Escape", "R")
    tab.wait_for_selector(".line")


def test_a_task_may_be_typed_and_started_before_the_server_has_answered(world, crew, served, tab):
    world.start("a")
    tab.goto(served.address)
    tab.wait_for_selector(".row")
    with holding(tab, "**/api/repositories"):
        tab.keyboard.type("nSave the cart")
        assert tab.get_by_label("Task", exact=True).input_value() == "Save the cart"
        press(tab, "Control+Enter", "Control+Enter")
    tab.wait_for_selector(".report[data-state=succeeded]")
    assert len(world.agents()) == 2 and tab.locator(".report").count() == 1


def test_a_key_never_acts_on_the_view_that_has_been_left(crew, served, tab):
    crew.add("a")
    with holding(tab, "**/other_views.js"):
        tab.goto(served.address)
        tab.wait_for_selector(".row")
        press(tab, "R", "x")
        assert not tab.locator("dialog").count()
    tab.wait_for_selector(".line")

    tab.evaluate(IN_ONE_TASK, ["q", "t"])
    assert tab.locator(".composer textarea:focus").count() == 1
    with holding(tab, "**/api/outline"):
        press(tab, "Escape", "R", "q")
        tab.wait_for_selector(".row")
    tab.go_back()
    tab.wait_for_selector(".line")


def test_a_click_counts_although_news_comes_while_the_button_is_down(world, crew, served, tab):
    crew.add("a")
    tab.goto(served.address)
    tab.hover(".detail button:has-text('Remove')")
    tab.mouse.down()
    world.paw("note", "a", "Some news")
    tab.wait_for_selector(".row:has-text('Some news')")
    tab.mouse.up()
    tab.click("dialog[aria-label='Remove a?'] >> text=Cancel")

    tab.hover(".row strong")
    tab.mouse.down()
    world.paw("note", "a", "More news")
    tab.wait_for_selector(".detail:has-text('More news')")
    tab.mouse.up()
    tab.wait_for_selector(".row:has-text('More news')")  # what was put off is drawn


def test_what_agents_wrote_stays_text(world, crew, served, tab):
    crew.add("a<b>x", {f"{MARKUP}.html": "<script>window.ran = 1</script>\n", "logo.svg": SVG})
    world.paw("note", "a<b>x", MARKUP)
    tab.goto(served.address)
    assert MARKUP in tab.text_content(".row:has-text('a<b>x')")
    press(tab, "R")
    tab.wait_for_selector("figcaption:has-text('30 × 20')")
    assert tab.get_attribute(".pictures img", "src").startswith("data:image/svg+xml")
    assert tab.text_content(".path >> nth=0") == f"{MARKUP}.html"
    assert tab.text_content(".file:first-child .line code") == "<script>window.ran = 1</script>"
    assert tab.evaluate("window.ran") is None


def test_a_large_diff_is_fetched_only_as_it_is_read(crew, served, tab):
    crew.add("a", {f"f{number:02}.py": "x = 1\n" * 500 for number in range(40)})
    asked = []
    tab.on("request", lambda sent: sent.url.endswith("/api/file") and asked.append(json.loads(sent.post_data)["path"]))
    review(tab, served.address)
    assert asked == ["f00.py"]
    tab.click(".leaf:has-text('f30.py')")
    tab.locator(".file[aria-label='f30.py'] .line[data-number='149']").scroll_into_view_if_needed()
    tab.wait_for_selector(".file[aria-label='f30.py'] .line[data-number='250']")
    assert "f15.py" not in asked


def test_attempts_are_compared_and_the_queue_shows_a_gate_as_it_runs(world, crew, served, tab):
    crew.add("try-1", {"f.py": LINES, "bad": "fails\n"}, group="try")
    crew.add("try-2", {"f.py": "short = 1\n"}, group="try")
    tab.goto(served.address)
    tab.click("a:text-is('Compare')")
    tab.wait_for_selector(".across:has-text('value_20'):has-text('short = 1')")
    tab.wait_for_selector("text=Leaves bad alone")
    tab.click("text=Test and rank")
    tab.wait_for_selector(".attempt:last-child:has-text('try-1'):has-text('failed')")
    tab.click(".attempt.best:has-text('try-2') >> text=Keep this one")
    tab.click("dialog >> text=Keep this one")
    tab.wait_for_selector(".report[data-state=succeeded]:has-text('Pick try-2')")
    tab.wait_for_selector(".attempt:has-text('try-1')", state="detached")

    crew.gate('echo one$((0+1)); until [ -e "$DUMMY_RECORDS/go" ]; do sleep 0.1; done; echo two$((1+1))')
    press(tab, "Q")
    tab.click(".queue li:has-text('try-2') >> button:has-text('Land')")
    tab.click("dialog >> text=Test and land")
    tab.wait_for_selector(".gate-output:has-text('one1')")
    (world.records / "go").touch()
    tab.wait_for_selector(".gate-output:has-text('two2')")
    tab.wait_for_selector(".report[data-state=succeeded]:has-text('Landed try-2')")
    tab.wait_for_selector("text=No finished work is waiting")
    assert crew.files() == {"f.py"}


def test_a_task_goes_to_another_host_and_is_followed_there(world, box, served, tab):
    [near] = world.start("near")
    tab.goto(served.address)
    tab.click("text=New task")
    tab.get_by_label("Task", exact=True).fill("Edit the readme")
    tab.get_by_label("Branch").fill("far")
    tab.select_option("label:has-text('Host') select", "box")
    tab.click("dialog >> text=Start")
    tab.wait_for_selector(".report[data-state=succeeded]")
    tab.click(".row:has-text('far'):has(.tag:text-is('box'))")
    tab.wait_for_selector(".preview .output:has-text('dummy is ready')")

    world.write({"README.md": "one\nnear\nthree\n"}, near)
    box.write({"README.md": "one\nfar away\nthree\n"}, world.agents()["far"]["worktree_path"])
    tab.click(".detail >> text=Both sides")
    tab.wait_for_selector(".side:first-child .clashing:has-text('far away')")
    press(tab, "B")
    box.cut()
    tab.wait_for_selector(".group:has-text('Out of reach') .row:has-text('box is out of reach')")


def test_a_dialog_on_another_host_is_answered_from_the_board(world, box, served, tab):
    with_asker(box)
    far = box.add("far")
    asked = []
    tab.on("request", lambda sent: asked.append(sent.url.rpartition("/")[2]))
    tab.goto(served.address)
    box.write({"dialog": DIALOG}, far)
    tab.dblclick(".choices button:has-text('No')")
    tab.wait_for_selector(".report:has-text('Answered far: No')")
    wait_for(lambda: (far / "keys").exists() and (far / "keys").read_text() == "2")
    assert asked.count("choose") == 1


def test_the_map_shows_who_breaks_together_and_a_request_is_pushed(world, served, tab):
    world.git("clone", "-q", "--bare", world.repo, world.base / "origin.git")
    world.git("remote", "add", "--fetch", "origin", world.base / "origin.git")
    world.configure('[supervisor]\ntest_command = "! ls a.txt b.txt"\n[land]\nahead = true')
    for name, tree in zip("ab", world.start("a", "b"), strict=True):
        world.commit({f"{name}.txt": "work\n"}, tree)
        world.run(".git-paw/scripts/broker.sh", "done", cwd=tree)
    tab.goto(served.address)
    tab.click(".tabs >> text=Map")
    tab.click("li:has-text('a fails the gates together with b') >> text=Output")
    tab.wait_for_selector("dialog .gate-output:has-text('b.txt')")
    tab.click("dialog >> text=Close")
    tab.click(".node:has-text('a:')")
    tab.click(".detail >> text=Pull request")
    tab.click("dialog >> text=Test and push")
    tab.wait_for_selector(".row:has(strong:text-is('a')):has-text('pushed')")


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def tunnel(port):
    """Make a server that passes each connection on to another port, as `ssh -L` does."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def forward(client, *_):
        with socket.create_connection(("127.0.0.1", port)) as upstream:
            threading.Thread(target=pump, args=[upstream, client], daemon=True).start()
            pump(client, upstream)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), forward)
    server.daemon_threads = True
    return server


def test_at_a_phones_width_through_a_tunnel(crew, served, tab):
    crew.add("feat/" + "long-" * 20 + "name", {"deep/" * 12 + "f.py": "x = '" + "y" * 300 + "'\n"})
    tab.set_viewport_size({"width": 390, "height": 800})
    too_wide = "[...document.querySelectorAll('html, main, main div')].some((e) => e.scrollWidth > innerWidth)"
    with serving(tunnel(served.port)) as port:
        tab.goto(served.address.replace(str(served.port), str(port), 1))
        for control in (".row", "a:text-is('Review')", ".line .sign", "[aria-label=Files]:is(button)", ".leaf"):
            tab.wait_for_selector(control)
            assert not tab.evaluate(too_wide), control
            tab.click(control)
        tab.fill(".note textarea", "Why?")
        press(tab, "Control+Enter")
        tab.wait_for_selector("text=Send 1 comment")
        assert not tab.evaluate(too_wide)


def test_another_port_learns_only_what_opens_nothing(served, tab):
    cookies = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            cookies.append(self.headers["Cookie"])
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\nHello")

    tab.goto(served.address)
    tab.wait_for_selector("text=No agents yet")
    assert "key" not in tab.url
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Neighbour)) as port:
        tab.goto(f"http://127.0.0.1:{port}/api/anything")
        assert tab.evaluate("localStorage.length + document.cookie") == "0"
    assert cookies[0].startswith("git-paw-")
    assert served.request("POST", "/api/board", "{}", {"Cookie": cookies[0]}).status == 401

    stranger = tab.context.browser.new_page()
    stranger.goto(served.address)
    stranger.wait_for_selector("text=This browser has no key yet")
    stranger.close()
