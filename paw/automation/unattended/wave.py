"""Where each agent of a wave stands. Whether its work is merged is asked of git, never taken on its word."""

import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from paw.ai_clis import registry, screen
from paw.automation.unattended import stuck
from paw.automation.unattended.corrections import Corrections
from paw.automation.unattended.escalations import Concern
from paw.branches import merged
from paw.delivery import screens
from paw.gates import gates
from paw.land import merge
from paw.mail import board
from paw.panes.live import AgentView, Presence
from paw.session import queue
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import interruptions

DIALOG_SECONDS = 1  # a dialog that the CLI's own rules answer is gone by then

Phase = Literal[
    "starting", "working", "idle", "correcting", "ready",  # these go on by themselves
    "waiting", "stuck", "exited", "held",  # a person may set these going again
    "queued", "done", "merged", "exhausted", "abandoned", "removed",
]  # fmt: skip
LIVE = ("starting", "working", "idle", "correcting", "ready")
STALLED = ("waiting", "stuck", "exited", "held")


class Standing(NamedTuple):
    agent: Agent
    tip: str | None
    head: str  # of its base
    phase: Phase
    detail: str = ""


class Setback(NamedTuple):
    """Why a finished tip has not landed. It counts until the agent commits or says `done` again."""

    phase: Literal["held", "exhausted", "abandoned"]
    detail: str
    tip: str | None
    done_seq: int


class Wave:
    def __init__(self, project: Project, landing: bool) -> None:
        self.project, self.landing, self.limits = project, landing, project.config.supervisor.correction
        own_tags = {*gates.TAGS.values(), "scope"} if landing else set()
        self.corrections = Corrections(project, {*self.limits.gate_tags, *own_tags, "conflict"})
        self.setbacks: dict[str, Setback] = {}  # by agent id
        self.standings: dict[str, Standing] = {}  # by agent id, with those that have left
        self._views: Sequence[AgentView] = ()
        self._troubles: dict[str, tuple[float, Concern]] = {}  # with the `activity_at` for which it holds
        self._in_base: dict[str, tuple[str, str, bool]] = {}

    def read(self, here: Presence) -> None:
        self.corrections.catch_up()
        refs, rows = self.project.git.refs("refs/heads"), board.roster(self.project).items()
        due, self._views = {agent.id for agent in queue.due(here)}, here.views
        for name in self.standings.keys() - {view.agent.id for view in here.views}:
            self.standings[name] = self._departed(self.standings[name])
        for view in here.views:
            agent = view.agent
            tip, head = refs.get(f"refs/heads/{agent.branch}"), refs.get(f"refs/heads/{agent.base}")
            known = Standing(agent, tip, head or self._head(agent), "starting")
            verified = agent.id in rows and rows[agent.id].status == "verified"
            if agent.id not in due:
                phase, detail = self._judge(view, known, verified)
                known = known._replace(phase=phase, detail=detail)
            self.standings[agent.id] = known

    def sweep(self, here: Presence) -> None:
        """Look for what no event reports: stuck agents, and CLIs that cannot reach their model."""
        agents = {view.agent.id: view.agent for view in here.views}
        found = [
            Concern(agents[one.agent_id], one.phase, one.detail, agents[one.agent_id].activity.turns)
            for one in stuck.detect(self.project)
            if one.agent_id in agents
        ]
        idle = {view.pane: view.agent for view in here.views if view.pane and view.state in ("idle", "unknown")}
        sights = screens.capture(here.tmux, list(idle))
        for pane, agent in idle.items():
            markers = registry.profile(self.project.config, agent.cli).look.unavailable
            lines = sights[pane.id].screen.tail[-8:] if pane.id in sights else []
            if shown := [line for line in lines if screen.has([line], markers)]:
                found.append(Concern(agent, "cli-unavailable", shown[-1], agent.activity.turns))
        self._troubles = {concern.agent.id: (concern.agent.activity.since, concern) for concern in found}

    def concerns(self) -> Iterator[Concern]:
        for view in self._views:
            agent, state, waiting_for, _ = view
            standing, correction = self.standings[agent.id], self.corrections.of(agent.id)
            if state == "waiting" and time.time() - agent.activity.since >= DIALOG_SECONDS:
                kind = "prompt" if agent.activity.state == "waiting" else "question"
                yield Concern(agent, kind, waiting_for or "a dialog", (agent.activity.since, waiting_for))
            elif standing.phase in ("stuck", *LIVE) and (trouble := self._trouble(view)):
                yield trouble
            if standing.phase in ("exited", "held", "exhausted"):
                yield Concern(agent, standing.phase, standing.detail, (standing.tip, standing.detail))
            elif standing.phase == "done":
                yield Concern(agent, "merge", "it is done, and waits for `git paw land`", standing.tip)
            elif standing.phase in LIVE and correction.cycles >= self.limits.escalate_after_cycles:
                yield Concern(agent, "not-converging", f"its work has gone back to it {correction.cycles} times")

    def within(self, phases: Sequence[str]) -> list[Standing]:
        return [standing for standing in self.standings.values() if standing.phase in phases]

    def is_merged(self, standing: Standing) -> bool:
        agent, tip, head = standing.agent, standing.tip, standing.head
        if not tip:
            return False
        if self._in_base.get(agent.id, ())[:2] != (tip, head):
            lacking = merge.work_of(self.project, agent, tip, head).commits
            self._in_base[agent.id] = (tip, head, not lacking or merged.merged(self.project.git, tip, head))
        return self._in_base[agent.id][2]

    def _judge(self, view: AgentView, known: Standing, verified: bool) -> tuple[Phase, str]:
        agent, correction = view.agent, self.corrections.of(view.agent.id)
        if view.state == "queued":
            return "queued", f"it waits for {', '.join(agent.after) or 'a free place'}"
        done = bool(known.tip) and (agent.work.done_tip == known.tip or (verified and not self.landing))
        if (done or agent.work.landed) and self.is_merged(known):
            return "merged", ""
        setback = self.setbacks.get(agent.id)
        if setback and (setback.tip, setback.done_seq) == (known.tip, correction.done_seq):
            return setback.phase, setback.detail
        if done and not correction.open:
            return "ready" if self.landing else "done", ""
        if view.state == "waiting":
            return "waiting", view.waiting_for or "a dialog"
        if view.state in ("exited", "stopped", "missing"):
            return ("exited", f"it is {view.state} and has not finished; `git paw restart {agent.argument}` resumes it")
        if (trouble := self._trouble(view)) and trouble.kind != "context-bloat":
            return "stuck", f"{trouble.kind}: {trouble.text}"
        if correction.open:
            return "correcting", correction.errors[0].partition("\n")[0].rstrip(":")
        return ("starting" if view.state == "starting" else "working" if view.state == "working" else "idle", "")

    def _trouble(self, view: AgentView) -> Concern | None:
        """Return what keeps an agent from going on by itself, if anything does."""
        agent = view.agent
        failure = interruptions.of(view)
        if failure:
            return Concern(
                agent, failure.kind, interruptions.described(failure.kind, failure.text), agent.activity.turns
            )
        since, concern = self._troubles.get(agent.id, (0.0, None))
        return concern if since == agent.activity.since else None

    def _departed(self, last: Standing) -> Standing:
        """One that never ran may have been rolled back by a failed launch, so it still counts."""
        if last.phase in ("removed", "abandoned"):
            return last
        last = last._replace(head=self._head(last.agent))
        if not last.agent.launch.prompted:
            return last._replace(
                phase="abandoned", detail="it left the session before it started; see the broker's log"
            )
        return last._replace(
            phase="merged" if last.tip != last.agent.start and self.is_merged(last) else "removed", detail=""
        )

    def _head(self, agent: Agent) -> str:
        return self.project.git.commit_of(self.project.base_ref(agent)) or agent.start
