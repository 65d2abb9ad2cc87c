"""A first prompt that a dialog covered just after it was typed into a CLI without hooks."""

import json
import time

import pytest

from paw.agent import conversation
from paw.ai_clis import registry
from paw.delivery import loop
from paw.delivery.screens import Sight
from paw.mail import deliveries
from paw.state.model import Activity, Agent, Launch


@pytest.mark.parametrize(("saved", "sent"), [("Add the export", True), ("What its fork's source was asked", False)])
def test_it_is_typed_again_only_if_the_conversation_lacks_it(world, project, saved, sent):
    records = [
        {"type": "session", "id": "c1"},
        {"type": "message", "id": "m1", "parentId": None, "message": {"role": "user", "content": saved}},
    ]
    world.write({".pi/agent/sessions/shop/1_c1.jsonl": "".join(f"{json.dumps(one)}\n" for one in records)}, world.home)
    launch = Launch("launch", conversation="c1")
    agent = Agent("feat-a", "feat/a", str(world.repo), "pi", "main", "", "ready", launch=launch)
    agent = agent._replace(activity=Activity("idle"))
    project.agents.put(agent.id, agent)
    deliveries.queue(project, agent.id, "Add the\nexport", own_turn=True, tag=conversation.FIRST)

    profile = registry.profile(project.config, "pi")
    profile = profile._replace(look=profile.look._replace(boxed=True))  # as Copilot CLI's input is
    with deliveries.handing(project, agent, "idle") as handing:
        handing.pasted("launch")
        empty_for_long = Sight(None, False, since=time.time() - 60, at=time.time() + 60)
        assert loop._was_sent(agent, profile, empty_for_long, handing) == sent
    assert [one.pasted for one in deliveries.waiting(project, agent.id)] == ["launch" if sent else ""]
