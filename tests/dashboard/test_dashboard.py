"""The dashboard in a real pane, beside a real broker."""

import pytest

from paw.mail import board, post, protocol
from paw.panes import live
from tests.world import PAW, alive, wait_for


class Pane:
    def __init__(self, world, pane_id):
        self.world, self.id = world, pane_id
        self.shows("? help")
        self.pid = int(self.fact("pane_pid"))

    def fact(self, name):
        return self.world.tmux("display-message", "-p", "-t", self.id, f"#{{{name}}}")

    def text(self):
        return self.world.tmux("capture-pane", "-p", "-t", self.id)

    def shows(self, *texts):
        wait_for(lambda: all(map(self.text().__contains__, texts)), explain=self.text)

    def lacks(self, text):
        wait_for(lambda: text not in self.text(), explain=self.text)

    def press(self, *keys):
        self.world.tmux("send-keys", "-t", self.id, *keys)

    def select(self, label):
        """The rows must be at rest."""
        labels = [line[2:].split(" ")[0] for line in self.text().split("\n")[2:]]
        self.press("g", *"j" * labels.index(label))
        self.shows(f"▸ {label}")


def opened(world, project):
    return Pane(world, live.look(project).parts["dashboard"].id)


def ask(project, member, question):
    post.publish(project, protocol.message("question", member, question=question), member)


@pytest.mark.slow
def test_it_shows_who_needs_a_person_and_steers_them(world, project):
    world.configure('[supervisor]\ntest_command = "test -f cart.py"')
    auth, cart = world.start("feat/auth", "feat/cart")
    pane = opened(world, project)
    world.commit({"cart.py": "total = 1\n"}, cart)
    board.pull_requests(project).put("feat-cart", board.PullRequest(7, "open", ci="fail"))
    ask(project, "feat-cart", "Which \x1b[2J\x1b]2;taken\x07tax rate?")
    pane.shows("1 needs you", "▸ feat/cart", "question: Which tax rate?", "+1", "#7 open CI:fail", "1 idle")
    assert pane.fact("pane_title") == "dashboard"

    pane.press("A", "20%; yes", "Enter")
    assert "20%; yes" in world.inputs(cart)[0]
    pane.shows("2 idle")
    pane.select("feat/auth")
    world.tmux("set-buffer", "xy")  # as keys, this would remove the agent
    world.tmux("paste-buffer", "-p", "-t", pane.id)
    pane.press("t", "héllo wrong", "C-w", "a", "BSpace")
    world.tmux("paste-buffer", "-p", "-t", pane.id)
    pane.press("Enter")
    assert world.inputs(auth) == ["[git-paw] héllo xy"]

    pane.press("w", "6")
    pane.lacks("héllo xy")
    pane.press("Tab", "Enter")
    pane.shows('"type": "agent.question"')
    pane.press("q", "a", "Tab")
    pane.shows("héllo xy", "2 idle")

    ask(project, "supervisor", "Review the first")
    ask(project, "supervisor", "Review the second")
    pane.shows("2 need you")
    pane.press("g", "A", "fine", "Enter")
    pane.shows("1 needs you")
    assert [question.text for question in board.questions(project).all()] == ["Review the second"]
    pane.press("x", "y")
    pane.lacks("needs you")

    pane.select("feat/cart")
    pane.press("Enter")
    wait_for(lambda: live.look(project).parts["feat-cart"].focused)
    pane.press("d")
    pane.shows("+total = 1")
    pane.press("q", "v")
    pane.shows("✓ verify feat/cart")
    pane.press("L", "y")
    pane.shows("✓ land feat/cart", "✓ landed")
    assert (world.repo / "cart.py").exists()

    pane.select("feat/cart")
    pane.press("x")
    pane.shows("Remove feat/cart")
    ask(project, "feat-cart", "Anything else?")  # which moves it to the other row
    pane.shows("1 needs you")
    pane.press("y")
    pane.shows("✓ remove feat/cart")
    assert list(world.agents()) == ["feat/auth"]
    pane.shows("▸ feat/auth")
    pane.press("s", "n", "s", "y")
    pane.shows("1 stopped")
    pane.press("r", "y")
    assert len(world.launches(auth, 2)) == 2


@pytest.mark.slow
def test_a_commit_made_while_it_asks_is_neither_pushed_nor_landed(world, project):
    origin = world.base / "origin.git"
    world.git("clone", "-q", "--bare", world.repo, origin)
    world.git("remote", "add", "--fetch", "origin", origin)
    [tree] = world.start("a")
    pane = opened(world, project)
    world.commit({"seen.py": "1\n"}, tree)
    pane.shows("+1")
    pane.press("P")
    pane.shows("Push UNTESTED")
    seen = world.commit({"seen_later.py": "1\n"}, tree)
    pane.press("y")
    pane.shows("✗ pr a failed", "+2")
    assert not world.git("branch", "--list", "a", cwd=origin)

    pane.press("L")
    pane.shows(f"a at {seen[:7]}?")
    world.commit({"unseen.py": "1\n"}, tree)
    pane.press("y")
    pane.shows("✓ land a")
    assert sorted(path.name for path in world.repo.glob("*.py")) == ["seen.py", "seen_later.py"]


@pytest.mark.slow
def test_it_outlives_the_broker_and_a_pause_and_ends_with_the_session(world, project):
    world.start("feat/auth", "feat/cart")
    pane = opened(world, project)
    pane.shows("broker up", "2 idle")
    first = live.broker_pid(project)
    world.tmux("kill-window", "-t", live.look(project).parts["broker"].id)
    wait_for(lambda: live.broker_pid(project) not in (None, first))
    world.paw("broker", "stop")
    pane.shows("broker stopped")
    world.paw("pause")
    world.paw("note", "feat/auth", "still here")
    pane.shows("paused", "still here")
    world.tmux("kill-pane", "-t", live.look(project).parts["feat-cart"].id)
    pane.shows("1 exited")

    # Outside the session nothing else would end it; `trap` stands for nohup.
    window = ["new-session", "-d", "-x", "80", "-y", "8", "-P", "-F", "#{pane_id}", "-c", world.repo]
    deaf = ["sh", "-c", 'trap "" HUP; exec "$@" dashboard', "sh", *PAW]
    hung_up, purged = (Pane(world, world.tmux(*window, *deaf)) for _ in range(2))
    assert "still here" in purged.text()
    world.tmux("resize-window", "-t", purged.id, "-x", "130", "-y", "30")
    purged.shows("q quit", "Messages")
    world.tmux("kill-pane", "-t", hung_up.id)
    wait_for(lambda: not alive(hung_up.pid))
    world.paw("purge", "--force")
    wait_for(lambda: not alive(purged.pid) and not alive(pane.pid))


def test_show_message_log_false_hides_the_messages_at_first(world, project):
    world.configure("[dashboard]\nshow_message_log = false")
    world.start("feat/auth")
    pane = opened(world, project)
    assert "Messages" not in pane.text()
    pane.press("Tab")
    pane.shows("Messages")


def test_without_a_terminal_it_points_to_list(world):
    assert "no session" in world.paw("dashboard", code=1).stderr
    world.configure("", broker=False)
    world.start("feat/auth")
    assert "git paw list" in world.paw("dashboard", code=1).stderr


@pytest.mark.slow
def test_attempts_are_started_compared_and_picked(world, project):
    world.configure('[supervisor]\ntest_command = "test ! -e bad"')
    world.start("other")
    pane = opened(world, project)
    pane.press("C")
    pane.shows("other has no rivals")
    pane.press("B", "2", "Enter", "Mend it", "Enter")
    pane.shows("3 idle", "attempt at mend")
    for branch, name in (("mend-1", "bad"), ("mend-2", "good")):
        world.commit({name: "x\n"}, world.agents()[branch]["worktree_path"])
    pane.select("mend-2")
    pane.press("C")
    pane.shows("Attempts at mend", "git paw pick mend-2")
    pane.press("q", "K")
    pane.shows("Keep mend-2 and remove the other attempts at mend?")
    pane.press("y")
    wait_for(lambda: set(world.agents()) == {"other", "mend-2"})
    pane.shows("picked for mend")
