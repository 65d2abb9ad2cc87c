"""The web page in Chromium, timed by the page's own clock until the frame that shows the result."""

import statistics
import subprocess
import sys
import time
from functools import partial

from tests.bench import kit
from tests.web.kit import Served, chromium
from tests.world import wait_for

RUNS = 7
# Gives the page a function that waits for an element with a text, and says when the frame with that had been drawn.
SHOWN = """
window.shown = (selector, text = "") => new Promise((resolve) => {
  const look = () => {
    const isThere = [...document.querySelectorAll(selector)].some((one) => one.textContent.includes(text));
    if (!isThere) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
  };
  const observer = new MutationObserver(look);
  observer.observe(document, { childList: true, subtree: true });
});
window.loaded = shown(".summary", "100 agents");
"""
# Prints the time at which it changes an agent's record.
CHANGE = """
import sys, time
from paw.state.project import Project
project = Project.find()
project.agents.all()
print(time.time() * 1000)
project.agents.update_work("feat-a7", note=sys.argv[1])
"""


def rows():
    with kit.machine() as world:
        repos = [world.repo, *(world.make_repo(f"other{number}") for number in range(3))]
        for repo in repos:
            world.paw("start", "--branches", ",".join(f"feat/a{number}" for number in range(25)), cwd=repo)
        _commit_20000_lines(world, "feat/a1", files=100)
        _commit_20000_lines(world, "feat/a2", files=1)
        for repo in repos:
            wait_for(lambda repo=repo: {one["state"] for one in world.json("list", cwd=repo)["agents"]} == {"idle"}, 90)
        with Served(world) as served, chromium(world.home) as browser:
            tab = browser.new_page(viewport={"width": 1440, "height": 900})
            tab.add_init_script(SHOWN)
            tab.goto(served.address)
            tab.evaluate("loaded")
            yield _row("web: the board, 100 agents", lambda _: _load(tab), 0.3)
            yield _row("web: a change shown, 100 agents", lambda run: _change(world, tab, f"note {run}"), 0.3)
            for branch, shape in (("feat/a1", "100 files"), ("feat/a2", "one file")):
                work = f"web: the first file of a 20,000-line diff, {shape}"
                renew = partial(_commit_nothing, world, branch)
                yield _row(work, lambda _, branch=branch: _open_review(tab, branch), 0.5, renew)
            yield _idle(served.process.pid)


def _commit_20000_lines(world, branch, files):
    text = "".join(f"def step_{line}(value): return value + {line}\n" for line in range(20_000 // files))
    world.commit({f"{branch}/f{number}.py": text for number in range(files)}, world.agents()[branch]["worktree_path"])


def _commit_nothing(world, branch):
    """Give a branch a new tip, since the server keeps the diffs that it has read."""
    world.git("commit", "-q", "--allow-empty", "-m", "Again", cwd=world.agents()[branch]["worktree_path"])


def _row(work, milliseconds, most, prepare=bool):
    times = []
    for run in range(RUNS):
        prepare()
        time.sleep(1.5)  # for the feeds to come to rest
        times.append(milliseconds(run) / 1000)
    return kit.limit(work, statistics.median(times), most, "s")


def _load(tab):
    tab.reload()
    return tab.evaluate("async () => await loaded - performance.timeOrigin")


def _change(world, tab, note):
    tab.evaluate("(note) => { window.changed = shown('.remark', note) }", note)
    changed_at = subprocess.check_output([sys.executable, "-c", CHANGE, note], cwd=world.repo, env=world.env)
    return tab.evaluate("changed") - float(changed_at)


def _open_review(tab, branch):
    tab.keyboard.press("B")
    tab.click(f".row:has(strong:text-is('{branch}')):has(.tag:text-is('shop'))")
    link = tab.wait_for_selector("a:text-is('Review')")
    return link.evaluate("async (link) => { const at = Date.now(); link.click(); return await shown('.line') - at }")


def _idle(pid):
    time.sleep(3)
    before = kit.cpu_seconds([pid])
    seconds = kit.timed(lambda: time.sleep(10))
    return kit.limit(
        "web: idle, 100 agents, one tab", 100 * (kit.cpu_seconds([pid]) - before) / seconds, 2, "% of a core"
    )
