"""The transcript and stream readers, against what the real CLIs write."""

import json
import uuid

import pytest

from paw.ai_clis.streams import ClaudeStream, CodexStream
from paw.ai_clis.transcripts import claude, codex, gemini, opencode
from paw.ai_clis.transcripts.tokens import add_up
from tests.agents.steps import fail, say, shell, tool

CLAUDE = ("claude", "-p", "--output-format", "stream-json", "--verbose")
CODEX = ("codex", "exec", "--json")
TASK = f"task-a {shell('echo printed')} {say('Finished')}"


def headless(world, stream, *argv):
    done = world.run(*argv, code=None)
    for line in done.stdout.encode().splitlines():
        stream.feed(line)
    return stream.finish(done.returncode)


def spent(cli, world, *conversations):
    readings = [cli.usage(conversation, world.env) for conversation in conversations]
    assert not any(reading.approximate for reading in readings)
    return add_up({key: usage for reading in readings for key, usage in reading.messages.items()}.values())


def assert_retold(cli, world, conversation):
    asked, ran, answered = cli.turns(conversation, world.env)[:3]
    assert TASK in asked.text
    assert "printed" in ran.output
    assert answered.text == "Finished"


def test_claude_with_a_fork_and_a_sub_agent(world, model):
    first = headless(world, ClaudeStream(), *CLAUDE, TASK)
    assert (first.failed, first.text, first.usage) == (False, "Finished", model.usage())
    spawn = tool("Agent", description="Help", prompt="task-b", subagent_type="general-purpose")
    fork = headless(world, ClaudeStream(), *CLAUDE, "--resume", first.conversation_id, "--fork-session", spawn)
    assert model.latest("task-b")
    assert spent(claude, world, first.conversation_id, fork.conversation_id) == model.usage()
    assert_retold(claude, world, fork.conversation_id)


def test_codex_with_a_fork_and_a_sub_agent(world, model):
    first = headless(world, CodexStream(), *CODEX, TASK)
    assert (first.failed, first.text, first.usage) == (False, "Finished", model.usage())

    def wait_for_the_sub_agent(request):
        if request.last.startswith('{"agent_id"'):
            return tool("multi_agent_v1.wait_agent", targets=[json.loads(request.last)["agent_id"]])
        return None

    model.script = wait_for_the_sub_agent
    spawn = tool("multi_agent_v1.spawn_agent", message="task-b")
    fork = headless(world, CodexStream(), "codex", "exec", "fork", "--json", first.conversation_id, spawn)
    assert model.latest("task-b")
    assert codex.latest(str(world.repo), 0, world.env) == fork.conversation_id
    assert spent(codex, world, first.conversation_id) == first.usage
    assert spent(codex, world, first.conversation_id, fork.conversation_id) == model.usage()
    assert_retold(codex, world, fork.conversation_id)


def test_gemini_with_a_resume_and_a_sub_agent(world, model):
    conversation = str(uuid.uuid4())
    world.run("gemini", "--yolo", "--session-id", conversation, "-p", TASK)
    job = f"task-b {tool('complete_task', result={'response': 'Helped'})}"
    spawn = tool("invoke_agent", agent_name="generalist", prompt=job)
    world.run("gemini", "--yolo", "--resume", conversation, "-p", spawn)
    assert any("complete_task" in request.tools for request in model.requests)
    assert spent(gemini, world, conversation) == model.usage()
    assert_retold(gemini, world, conversation)


def test_opencode(world):
    world.run("opencode", "run", TASK)
    conversation = opencode.latest(str(world.repo), 0, world.env)
    assert opencode.find(conversation, world.env)
    assert_retold(opencode, world, conversation)


@pytest.mark.parametrize(("stream", "argv"), [(ClaudeStream, CLAUDE), (CodexStream, CODEX)])
def test_an_api_error_is_a_failure(world, stream, argv):
    assert "Scripted failure" in headless(world, stream(), *argv, fail()).error
