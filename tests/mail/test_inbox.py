"""One inbox for each agent, answers by question, and what becomes of a delivery."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paw.automation.unattended.corrections import Corrections
from paw.mail import deliveries, post, questions
from paw.mail.deliveries import Delivery
from paw.mail.protocol import message
from paw.state.model import Activity, Agent, Launch
from tests.broker.client import worker
from tests.world import PAW, wait_for

BROKER = ".git-paw/scripts/broker.sh"
SWEEP = ".git-paw/scripts/sweep.sh"


def test_every_view_shows_the_same_mail_to_its_owner_alone(world, project):
    a, b = world.start("api", "feat/b")
    world.paw("rename", "feat/b", "ada")
    world.paw("msg", "pub", "-t", "news", "A-TOPIC")
    world.run(BROKER, "msg", "sub", "-t", "news", "--ack", cwd=a)
    world.run(BROKER, "msg", "send", "-q", "api", "--thread", "t", "A-NOTE", cwd=b)
    world.run(BROKER, "blocked", "A-NEED", "api", cwd=b)
    world.run(SWEEP, "feedback-gate", "api", "testing", "A-FAILURE")
    world.run(SWEEP, "answer", "api", "AN-ANSWER")
    assert "no agent 'nobody'" in world.run(BROKER, "blocked", "it", "nobody", cwd=b, code=1).stderr
    world.run(BROKER, "blocked", "FOR-ADA", "ada", cwd=a)
    assert "FOR-ADA" in world.run(BROKER, "poll", cwd=b).stdout

    def seen(tree, *words):
        shown = world.run(*words, cwd=tree).stdout
        return [word for word in ("A-NOTE", "A-NEED", "A-FAILURE", "AN-ANSWER") if word in shown]

    everything = ["A-NOTE", "A-NEED", "A-FAILURE", "AN-ANSWER"]
    assert seen(a, BROKER, "poll") == seen(a, BROKER, "msg", "inbox") == everything
    assert seen(b, SWEEP, "events", "0") == ["A-NEED"]  # which it sent
    assert "AN-ANSWER" not in str(worker(world, b).log())
    assert "AN-ANSWER" in str(worker(world, a).log())

    world.paw("remove", "api", "--force")
    world.paw("add", "api")
    for view in ("poll", "msg inbox", "msg inbox --all", "msg inbox --thread t"):
        assert seen(a, BROKER, *view.split()) == []
    assert seen(a, SWEEP, "events", "0", "0") == []
    assert world.json("msg", "topics", "--system", cwd=a)["topics"] == [{"name": "news", "total": 1, "unread": 1}]
    corrections = Corrections(project, ["testing"])
    corrections.catch_up()
    assert corrections.of("agent-api").cycles == 0


def test_a_message_that_goes_with_its_agent_is_reported_as_dropped(world):
    world.start("a", "b", env={"DUMMY_DIALOG": "1"})
    world.wait_state("a", "waiting")
    argv = [*PAW, "tell", "a", "IMPORTANT", "--wait"]
    with subprocess.Popen(argv, cwd=world.repo, env=world.env, stdout=subprocess.PIPE, text=True) as teller:
        wait_for(lambda: world.agents()["a"]["queued_messages"])
        world.paw("remove", "a", "--force")
        assert teller.communicate(timeout=30)[0] == "a: dropped, since the agent was removed\n"
    assert teller.returncode == 1
    assert "dropped, since the agent was removed: IMPORTANT" in world.paw("msg", "inbox").stdout


@pytest.mark.parametrize(
    ("answers", "left"),
    [
        (["Which database?"], ["Which port?"]),
        (["which  PORT"], ["Which database?"]),
        (["Which"], ["Which database?", "Which port?"]),
        (["the storage one"], ["Which database?", "Which port?"]),
        (["Which port?", "the storage one"], []),
        (["Which port?", "Which port?"], ["Which database?"]),
        ([None], []),
    ],
)
def test_an_answer_closes_the_question_that_it_names(project, answers, left):
    for member in ("feat-a", "feat-b"):
        for text in ("Which database?", "Which port?"):
            post.publish(project, message("question", member, question=text))
    for about in answers:
        post.publish(project, message("answer", "feat-a", sender="supervisor", answer="That one", re=about))
    assert [question.text for question in questions.of(project, "feat-a").values()] == left
    assert len(questions.of(project, "feat-b")) == 2


KINDS = {
    "opening": {"own_turn": True},
    "person": {"from_person": True},
    "notice": {},
    "quiet": {"wakes": False},
    "relay": {"sender": "feat-b"},
}


@given(st.lists(st.sampled_from(sorted(KINDS)), max_size=6), st.booleans(), st.sampled_from([0, deliveries.MAX_RELAYS]))
def test_no_hook_carries_a_persons_words_and_none_are_left_behind(kinds, hooked, relays):
    parts = {"launch": Launch("1"), "activity": Activity(hooked=hooked, relays=relays)}
    agent = Agent("feat-a", "feat/a", "/", "claude", "main", "", "ready", **parts)
    blank = Delivery("", "feat-a", "", "supervisor", 0)
    queued = [blank._replace(id=str(number), **KINDS[kind]) for number, kind in enumerate(kinds)]
    for moment in ("woken", "mid-turn", "turn-end"):
        assert all(one.kind in ("notice", "quiet") for one in deliveries.due(agent, queued, moment))
    spoken = [one for one in queued if one.from_person]
    typed = []
    while batch := deliveries.due(agent, queued, "idle"):
        assert not hooked or len({one.kind for one in batch}) == 1  # nothing else passes for the person's words
        typed += batch
        queued = [one for one in queued if one not in batch]
    assert [one for one in typed if one.from_person] == spoken
