"""Each `[pr_watch]` switch holds back its own kind of news and no other."""

import time

import pytest

from tests.automation.test_pull_requests import bench, hub, orchestrators_mail, pytestmark

__all__ = ["bench", "hub", "pytestmark"]

NEWS = {
    "notify_ci_failures": "fails its checks",
    "notify_ci_recovery": "passes its checks again",
    "notify_merge_conflicts": "conflicts with main",
    "notify_review_comments": "in-a-review",
    "notify_pr_comments": "in-a-comment",
    "notify_review_decisions": "approved #1",
    "notify_pr_lifecycle": "was merged",
    "notify_untrusted_authors": "are held",
}


def switch(world, bench, setting):
    world.configure(f"[pr_watch]\nenabled = true\n{setting}")
    bench.project.reload()


@pytest.mark.slow
@pytest.mark.parametrize("key", NEWS)
def test_a_switch(world, hub, bench, key):
    switch(world, bench, f"{key} = false")
    pull = hub.open("feat/a")
    later = time.time() + 5000
    pull.checks = {"unit": "FAILURE"}
    pull.mergeable = "CONFLICTING"
    pull.say("in-a-comment", at=later)
    pull.say("in-a-review", kind="review", state="COMMENTED", at=later)
    pull.say("", kind="review", state="APPROVED", at=later)
    pull.say("from-a-stranger", author="eve", association="NONE", at=later)
    pull.say("from-a-stranger", author="eve", association="NONE", at=later, kind="review", state="COMMENTED")
    told = bench.step()
    pull.checks = {"unit": "SUCCESS"}
    told += bench.step()
    pull.state = "MERGED"
    told += bench.step() + "".join(orchestrators_mail(bench.project))
    assert [name for name, text in NEWS.items() if text not in told] == [key]


def test_trusted_author_associations(world, hub, bench):
    switch(world, bench, 'trusted_author_associations = ["contributor"]')
    pull = hub.open("feat/a")
    for association in ("CONTRIBUTOR", "MEMBER"):
        pull.say(f"from-{association}", association=association, at=time.time() + 5000)
    told = bench.step()
    assert "from-CONTRIBUTOR" in told
    assert "from-MEMBER" not in told


@pytest.mark.parametrize(("key", "state"), [("poll_terminal", "OPEN"), ("poll_merged", "MERGED")])
def test_the_pause_between_polls(world, hub, bench, key, state):
    switch(world, bench, f'{key} = "2h"')
    pull = hub.open("feat/a")
    pull.checks = {"unit": "SUCCESS"}
    bench.step()
    pull.state = state
    bench.step(8000)
    asked = len(hub.requests)
    bench.step(7000)
    assert len(hub.requests) == asked
    bench.step(300)
    assert len(hub.requests) > asked
