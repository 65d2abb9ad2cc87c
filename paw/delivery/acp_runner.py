"""Runs a headless agent whose CLI speaks the Agent Client Protocol (ACP), one turn for each message.

Unlike a CLI that runs once, it stays: its task and every later message come from the delivery queue.
"""

import asyncio
import signal
import time
from collections.abc import Sequence
from typing import Any

import acp
from acp import schema
from acp.core import ClientSideConnection
from pydantic import ValidationError

import paw
from paw.agent import conversation
from paw.ai_clis import acp_stream, hooks, registry, streams
from paw.ai_clis.acp_stream import AcpStream
from paw.ai_clis.streams import Outcome
from paw.ai_clis.transcripts.records import Record
from paw.delivery import acp_connection, acp_permissions, activity, headless, replies
from paw.delivery.headless import Show
from paw.errors import PawError
from paw.mail import board, deliveries
from paw.mail.deliveries import Moment
from paw.state.model import ActivityState, Agent
from paw.state.project import Project
from paw.system import bell

OPENING_SECONDS = 180  # that a CLI gets to start, and to load its conversation
MAX_MESSAGE_BYTES = 4 << 20
_NEEDS_LOGIN = acp.RequestError.auth_required().code
_NOT_FOUND = acp.RequestError.resource_not_found().code


def run(project: Project, agent: Agent, argv: Sequence[str], show: Show) -> Outcome:
    """Converse with the CLI until it exits or is interrupted, giving `show` each piece of its log."""
    with headless.logged(project, agent, show) as say:
        return asyncio.run(_Runner(project, agent, say).run(argv))


class _Runner:
    """One launch of the CLI. `request_permission` is what the SDK calls when the CLI asks."""

    def __init__(self, project: Project, agent: Agent, show: Show) -> None:
        self._project = project
        self._agent = agent
        self._show = show
        self._profile = registry.profile(project.config, agent.cli)
        self._stream = AcpStream(self._profile.acp_error_prefix)
        self._in_turn = False
        self._asking = asyncio.Lock()
        self._held: list[str] = []  # output that would have pushed a question off the screen
        self._reminder = ""  # goes before the next message

    async def run(self, argv: Sequence[str]) -> Outcome:
        task = asyncio.current_task()
        assert task
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            status = await self._until_exit(argv)
        except asyncio.CancelledError:
            # Stopping an agent is no failure of its work, so its note stays.
            return self._stream.finish(1)._replace(error="interrupted")
        except (PawError, OSError) as error:
            outcome = self._stream.finish(1)._replace(error=str(error))
        else:
            outcome = self._stream.finish(status)
        if outcome.failed:
            headless.record_end(self._project, self._now(), outcome, "", self._say)
        return outcome

    async def _until_exit(self, argv: Sequence[str]) -> int:
        """Converse until the CLI exits, and return its status."""
        async with acp_connection.running(argv, self._agent.worktree, self, self._on_update, self._on_stray) as cli:
            talk = asyncio.create_task(self._converse(cli.connection))
            either: list[asyncio.Future[Any]] = [talk, cli.exited]
            try:
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                if talk.done():
                    talk.result()
            except ConnectionError:
                await asyncio.wait([cli.exited], timeout=acp_connection.EXIT_SECONDS)
            finally:
                talk.cancel()
        return await cli.exited

    async def _converse(self, cli: ClientSideConnection) -> None:
        session_id = await self._open(cli)
        self._stream.conversation_id = session_id
        with self._project.db.transaction():
            conversation.note(self._project, self._now(), session_id)
            self._project.agents.update_activity(self._agent.id, hooked=True, state="idle", since=time.time())
        with self._project.db.listen() as listener:
            while True:
                message = self._take("idle")
                if message:
                    await self._work(cli, session_id, message)
                else:
                    await _next_ring(listener)

    async def _open(self, cli: ClientSideConnection) -> str:
        """Resume the agent's conversation or begin one, and return its id."""
        name = self._profile.display_name
        try:
            async with asyncio.timeout(OPENING_SECONDS):
                us = schema.Implementation(name="git-paw", version=paw.__version__)
                greeting = await cli.initialize(acp.PROTOCOL_VERSION, client_info=us)
                session_id = await self._resume(cli, greeting) or await self._begin(cli)
                if self._agent.model and self._profile.acp_model_option:
                    await cli.set_config_option(self._profile.acp_model_option, session_id, self._agent.model)
                return session_id
        except acp.RequestError as error:
            problem = f"{name} could not open a conversation: {acp_stream.error_text(str(error), error.data)}"
            if error.code == _NEEDS_LOGIN:
                problem += f"; run `{self._profile.command}` and log in"
            raise PawError(problem) from error
        except (TimeoutError, ValidationError) as error:
            raise PawError(f"{name} did not answer in the Agent Client Protocol; leave out --headless") from error

    async def _resume(self, cli: ClientSideConnection, greeting: schema.InitializeResponse) -> str | None:
        saved = self._agent.launch.conversation
        can_load = greeting.agent_capabilities and greeting.agent_capabilities.load_session
        if not saved or not can_load:
            return None
        try:
            await cli.load_session(self._agent.path, saved)
        except acp.RequestError as error:
            if error.code == _NOT_FOUND:
                return None
            raise
        self._say("[git-paw] resumed its conversation\n")
        return saved

    async def _begin(self, cli: ClientSideConnection) -> str:
        session = await cli.new_session(self._agent.path)
        if not hooks.conversation_id(session.session_id):
            raise PawError(f"{self._profile.display_name} gave its conversation an id that git-paw cannot keep")
        task = self._project.tasks.get(self._agent.id)
        if task and not conversation.first_prompt_is_queued(self._project, self._agent):
            self._say("[git-paw] its conversation could not be resumed, so its task goes with the next message\n")
            self._reminder = f"{deliveries.PREFIX}You have already begun on this task:\n\n{task.prompt}\n\n"
        return session.session_id

    def _take(self, moment: Moment) -> str:
        """Take the message that is due, if any. It counts as delivered from here on, so that it is never sent twice."""
        session = self._project.session
        if not session or session.status != "active":
            return ""
        with deliveries.handing(self._project, self._now(), moment) as handing:
            if not handing:
                return ""
            text = handing.text(MAX_MESSAGE_BYTES)
            with self._project.db.transaction():
                handing.taken()
                self._become("working")
                self._project.agents.update_work(self._agent.id, note="", note_until=None)
        return text

    async def _work(self, cli: ClientSideConnection, session_id: str, message: str) -> None:
        """Give the CLI turns until it fails or no message is left, and then record what came of them."""
        while message:
            outcome = await self._turn(cli, session_id, message)
            if outcome.failed:
                break
            message = self._take("turn-end") or self._take("idle")
        agent = self._now()
        has_question = any(question.agent_id == agent.id for question in board.questions(self._project).all())
        if not outcome.failed and not has_question:
            outcome = headless.conclude(self._project, agent, outcome, self._say)
        headless.record_end(self._project, agent, outcome, self._stream.reported_error, self._say)
        if outcome.text:
            replies.record(self._project, agent.id, outcome.text, time.time())

    async def _turn(self, cli: ClientSideConnection, session_id: str, message: str) -> Outcome:
        self._say(streams.rendered(f"» {line}" for line in message.splitlines()))
        prompt = self._reminder + message
        self._reminder = ""
        self._stream.begin_turn()
        self._in_turn = True
        try:
            reply = await cli.prompt(session_id=session_id, prompt=[schema.TextContentBlock(type="text", text=prompt)])
            self._say(self._stream.end_turn(reply.stop_reason))
        except acp.RequestError as error:
            self._say(self._stream.fail_turn(acp_stream.error_text(str(error), error.data)))
        except ValidationError:
            self._say(self._stream.fail_turn("the CLI ended its turn with a reply that could not be read"))
        self._in_turn = False
        outcome = self._stream.finish(0)
        if outcome.denied and not outcome.text and not outcome.failed:  # some CLIs give up at a refusal
            return outcome._replace(error=f"it stopped when {outcome.denied[-1]} was rejected")
        return outcome

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Leave a request to the person, one at a time."""
        if not options:
            raise acp.RequestError.invalid_params()
        async with self._asking:
            name, account = self._stream.asking(tool_call.model_dump(mode="json", by_alias=True))
            self._show(account)
            self._become("waiting", name)
            result = "the request was withdrawn"
            try:
                chosen = await acp_permissions.choose(options, self._show)
                result = f"answered: {acp_permissions.label(chosen)}"
            finally:
                self._show(f"\n[git-paw] {result}\n{''.join(self._held)}")
                self._held.clear()
                self._become("working" if self._in_turn else "idle")
        if chosen.kind.startswith("reject"):
            self._stream.refused(name)
        selected = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return schema.RequestPermissionResponse(outcome=selected)

    def _on_update(self, update: Record) -> None:
        if self._in_turn:  # a resumed conversation is sent again from its start, and the log has that already
            self._say(self._stream.update(update))

    def _on_stray(self, line: bytes) -> None:
        self._say(self._stream.feed(line))

    def _say(self, text: str) -> None:
        if self._asking.locked():
            self._held.append(text)
        else:
            self._show(text)

    def _become(self, state: ActivityState, waiting_for: str | None = None) -> None:
        with self._project.db.transaction():
            agent = self._project.agents.get(self._agent.id)
            if agent and agent.launch.id == self._agent.launch.id:
                self._project.agents.update_activity(agent.id, **activity.becoming(agent, state, waiting_for))

    def _now(self) -> Agent:
        """Return the agent as it is now. Once it has another launch or none, this one has no more to do."""
        agent = self._project.agents.get(self._agent.id)
        if not agent or agent.launch.id != self._agent.launch.id:
            raise asyncio.CancelledError
        return agent


async def _next_ring(listener: bell.Listener) -> None:
    """Wait until the database has changed."""
    await acp_connection.readable(listener.fileno())
    listener.wait(0, gather=bell.GAP_SECONDS)
