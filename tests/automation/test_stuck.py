import time

import pytest

from paw.ai_clis.profile import Look
from paw.ai_clis.screen import Screen
from paw.automation.unattended import stuck
from paw.branches import finish
from paw.config.supervisor import Supervisor
from paw.mail import board, post
from paw.mail.protocol import message

DIALOG = "Do you want to proceed?\n1. Yes\n2. No"


@pytest.mark.parametrize(
    ("text", "quiet", "blocked", "unchanged", "phase"),
    [
        ("Request timed out\n>", 0, 9999, 9999, "stuck-stream-timeout"),
        ("API Error, retrying\nesc to interrupt", 99, None, 0, ""),
        (DIALOG, 30, None, 0, "stuck-on-prompt"),
        (DIALOG, 29, None, 0, ""),
        ("> [Pasted text #1 +20 lines]", 30, None, 0, "stuck-on-prompt"),
        (">\n/clear to save 250.5k tokens", 0, None, 0, "context-bloat"),
        (">\n/clear to save 249k tokens", 0, None, 0, ""),
        (">", 0, 900, 9999, "blocked-on-supervisor"),
        (">", 0, 899, 1500, "no-progress"),
        (">", 9999, None, None, ""),
    ],
)
def test_the_first_phase_that_fits(text, quiet, blocked, unchanged, phase):
    evidence = stuck.Evidence(Screen(text.split("\n"), (0, 0)), quiet, blocked_for=blocked)
    assert stuck.judge(evidence, unchanged, Look(), Supervisor())[0] == phase


@pytest.mark.slow
def test_progress_is_a_commit_or_a_ticked_box(world, project, monkeypatch):
    world.configure("", broker=False)
    world.commit({"tasks.md": "- [ ] one\n"})
    [tree] = world.start("feat/a")
    world.wait_state("feat/a", "idle")
    project.agents.update("feat-a", spec_id="a")

    def after(seconds):
        monkeypatch.setattr(time, "time", lambda now=time.time() + seconds: now)  # noqa: B008
        return [(finding.phase, finding.published) for finding in stuck.detect(project)]

    assert after(0) == []
    assert after(1500) == [("no-progress", True)]
    assert after(299) == [("no-progress", False)]
    assert after(1) == [("no-progress", True)]
    world.write({"tasks.md": "- [x] one\n"}, tree)
    assert after(0) == []
    assert board.roster(project).get("feat-a").phase is None
    world.commit({"tasks.md": "- [x] one\n"}, tree)
    assert after(1500) == []
    post.publish(project, message("question", "feat-a", question="Which?"))
    assert after(901) == [("blocked-on-supervisor", True)]
    finish.declare(project, project.agent("feat/a"))
    board.close_questions(project, "feat-a")
    assert after(9999) == []
