"""Where each agent of a wave stands. Whether its work is merged is asked of git, never taken on its word."""

import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from paw.ai_clis import registry, screen
from paw.automation.unattended import stuck
from paw.automation.unattended.corrections import Correction, Corrections
from paw.automation.unattended.escalations import Concern
from paw.branches import merged, proposals, stranded
from paw.gates import gates
from paw.hosts import host
from paw.hosts.observed import ObservedAgent
from paw.land import merge, rivals
from paw.mail import board
from paw.state import groups
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import interruptions

DIALOG_SECONDS = 1  # a dialog that the CLI's own rules answer is gone by then

Phase = Literal[
    "starting", "working", "idle", "correcting", "ready", "unreachable",  # these go on by themselves
    "finished", "failed", "lost",  # of an attempt: it awaits the pick; none of its group passes; a rival was picked
    "waiting", "stuck", "exited", "held",  # a person may set these going again
    "queued", "done", "proposed", "merged", "exhausted", "abandoned", "removed",
]  # fmt: skip
LIVE = ("starting", "working", "idle", "correcting", "ready", "finished", "unreachable")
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


class NotPassing(NamedTuple):
    """Why a finished attempt was not picked, when none of its rivals was. It counts until it or its base moves."""

    tip: str | None
    head: str
    detail: str


class _Trouble(NamedTuple):
    concern: Concern
    since: float  # it holds for as long as this is the agent's `activity.since`


class Wave:
    def __init__(self, project: Project, landing: bool, proposing: bool = False) -> None:
        self.project = project
        self.landing = landing
        self.proposing = proposing
        self.limits = project.config.supervisor.correction
        tags = {*self.limits.gate_tags, "conflict"}
        if landing or proposing:
            tags |= {*gates.TAGS.values(), "scope"}
        self.corrections = Corrections(project, tags)
        # Each of these is by agent id.
        self.setbacks: dict[str, Setback] = {}
        self.not_passing: dict[str, NotPassing] = {}
        self.standings: dict[str, Standing] = {}  # with the agents that have left
        self._agents: dict[str, ObservedAgent] = {}
        self._troubles: dict[str, _Trouble] = {}
        self._in_base: dict[str, tuple[str, str, bool]] = {}  # a tip, a head, and whether the head holds the tip

    def read(self, agents: dict[str, ObservedAgent]) -> None:
        """Bring the standings up to date with the agents, their branches and the log."""
        self.corrections.catch_up()
        self._agents = agents
        refs = self.project.git.refs("refs/heads")
        reports = board.roster(self.project).items()
        for agent_id in self.standings.keys() - agents.keys():
            self.standings[agent_id] = self._departed(self.standings[agent_id])
        for agent_id, one in agents.items():
            agent = one.agent
            tip = refs.get(f"refs/heads/{agent.branch}")
            head = refs.get(f"refs/heads/{agent.base}") or self._head(agent)
            standing = Standing(agent, tip, head, "starting")
            if not one.seen.due:
                verified = agent_id in reports and reports[agent_id].status == "verified"
                phase, detail = self._judge(one, standing, verified)
                standing = standing._replace(phase=phase, detail=detail)
            self.standings[agent_id] = standing

    def sweep(self, agents: dict[str, ObservedAgent]) -> None:
        """Look for what no event reports: stuck agents, and CLIs that cannot reach their model."""
        self._troubles = {}
        for finding in stuck.detect(self.project):
            if finding.agent_id in agents:
                self._note_trouble(agents[finding.agent_id].agent, finding.phase, finding.detail)

        idle = [agent for agent, seen in agents.values() if seen.state in ("idle", "unknown")]
        for agent_id, shown in host.of(self.project).screens(idle).items():
            agent = agents[agent_id].agent
            markers = registry.profile(self.project.config, agent.cli).look.unavailable
            lines = [line for line in shown.tail[-8:] if screen.has([line], markers)]
            if lines:
                self._note_trouble(agent, "cli-unavailable", lines[-1])

    def concerns(self) -> Iterator[Concern]:
        """Yield all that needs a person."""
        for one in self._agents.values():
            standing = self.standings[one.agent.id]
            for concern in (self._concern_about_cli(one, standing), self._concern_about_work(standing)):
                if concern:
                    yield concern

    def within(self, phases: Sequence[str]) -> list[Standing]:
        return [standing for standing in self.standings.values() if standing.phase in phases]

    def is_merged(self, standing: Standing) -> bool:
        """Say whether the base holds the tip. git is asked again only when one of them has moved."""
        agent, tip, head, *_ = standing
        if not tip:
            return False
        last_tip, last_head, answer = self._in_base.get(agent.id, ("", "", False))
        if (last_tip, last_head) != (tip, head):
            lacking = merge.work_of(self.project, agent, tip, head).commits
            answer = not lacking or merged.merged(self.project, tip, head)
            self._in_base[agent.id] = (tip, head, answer)
        if agent.work.landed and not answer:  # on the base's other side, which may be a remote or the local branch
            return merged.Judge(self.project).is_merged(agent)
        return answer

    def _judge(self, one: ObservedAgent, standing: Standing, verified: bool) -> tuple[Phase, str]:
        """Return an agent's phase and its detail: from its work if that is finished, or else from its CLI."""
        agent = one.agent
        picked_rival = self._picked_rival(agent)
        if picked_rival:
            return "lost", f"{picked_rival} was picked"
        in_vain = groups.wait_in_vain(self.project, agent)
        if in_vain:
            return "failed", f"it {in_vain}"
        if one.seen.state == "queued":
            return "queued", f"it waits for {', '.join(agent.after) or 'a free place'}"

        tip = standing.tip
        done = bool(tip) and (agent.work.done_tip == tip or (verified and not self.landing and not self.proposing))
        correction = self.corrections.of(agent.id)
        objection = rivals.objection_to_base(self.project, agent) if done or agent.work.landed else None
        if objection:  # in its base, the work would get no further
            return "failed", objection
        if done and groups.is_unpicked(self.project, agent):
            return self._judge_attempt(one, standing, correction)
        if (done or agent.work.landed) and self.is_merged(standing):
            return self._judge_merged(standing)
        setback = self.setbacks.get(agent.id)
        if setback and setback.tip == tip and setback.done_seq == correction.done_seq:
            return setback.phase, setback.detail
        if done and not correction.open and self.proposing:
            return self._judge_proposal(agent, str(tip))
        if done and not correction.open:
            return ("ready" if self.landing else "done"), ""
        return self._judge_unfinished(one, correction)

    def _judge_merged(self, standing: Standing) -> tuple[Phase, str]:
        """Judge work that is in its base, which may be a branch that nothing carries on."""
        agent = standing.agent
        trouble = stranded.trouble(self.project, agent) if standing.tip != agent.start else None
        return ("failed", trouble) if trouble else ("merged", "")

    def _picked_rival(self, agent: Agent) -> str | None:
        chosen = groups.chosen(self.project, agent.group) if agent.group else None
        return None if chosen == agent.branch else chosen

    def _judge_attempt(self, one: ObservedAgent, standing: Standing, correction: Correction) -> tuple[Phase, str]:
        """Judge an attempt that is done, in a group where none has been picked."""
        if correction.open or one.seen.state == "unreachable":  # a pick could not remove it
            return self._judge_unfinished(one, correction)
        verdict = self.not_passing.get(one.agent.id)
        if verdict and (verdict.tip, verdict.head) == (standing.tip, standing.head):
            return "failed", verdict.detail
        return "finished", ""

    def _judge_proposal(self, agent: Agent, tip: str) -> tuple[Phase, str]:
        record = proposals.table(self.project).get(agent.id)
        if not record or tip not in record.tried[:1]:
            return "ready", ""
        if record.trouble:
            return "held", record.trouble
        if record.pushed == tip:
            return "proposed", record.url or f"pushed to {record.remote}"
        return "held", "it was sent back, and has said that it is done without a new commit"

    def _judge_unfinished(self, one: ObservedAgent, correction: Correction) -> tuple[Phase, str]:
        agent, seen = one
        if seen.state == "unreachable":  # whatever was last heard of it may be long over
            return "unreachable", f"{agent.host} is out of reach"
        if seen.state == "waiting":
            return "waiting", seen.waiting_for or "a dialog"
        if seen.state in ("exited", "stopped", "missing"):
            return "exited", f"it is {seen.state} and has not finished; `git paw restart {agent.argument}` resumes it"
        trouble = self._trouble(one)
        if trouble and trouble.kind != "context-bloat":
            return "stuck", f"{trouble.kind}: {trouble.text}"
        if correction.open:
            first_line, _, _ = correction.errors[0].partition("\n")
            return "correcting", first_line.rstrip(":")
        if seen.state == "starting":
            return "starting", ""
        if seen.state == "working":
            return "working", ""
        return "idle", ""

    def _concern_about_cli(self, one: ObservedAgent, standing: Standing) -> Concern | None:
        agent, seen = one
        since = agent.activity.since
        if seen.state == "waiting" and time.time() - since >= DIALOG_SECONDS:
            kind = "prompt" if agent.activity.state == "waiting" else "question"
            return Concern(agent, kind, seen.waiting_for or "a dialog", (since, seen.waiting_for))
        if standing.phase in ("stuck", *LIVE) and seen.state != "unreachable":
            return self._trouble(one)
        return None

    def _concern_about_work(self, standing: Standing) -> Concern | None:
        agent = standing.agent
        if standing.phase in ("exited", "held", "exhausted", "failed"):
            return Concern(agent, standing.phase, standing.detail, (standing.tip, standing.detail))
        if standing.phase == "done":
            return Concern(agent, "merge", "it is done, and waits for `git paw land`", standing.tip)
        cycles = self.corrections.of(agent.id).cycles
        if standing.phase in LIVE and cycles >= self.limits.escalate_after_cycles:
            return Concern(agent, "not-converging", f"its work has gone back to it {cycles} times")
        return None

    def _note_trouble(self, agent: Agent, kind: str, text: str) -> None:
        concern = Concern(agent, kind, text, agent.activity.turns)
        self._troubles[agent.id] = _Trouble(concern, agent.activity.since)

    def _trouble(self, one: ObservedAgent) -> Concern | None:
        """Return what keeps an agent from going on by itself, if anything does."""
        agent, seen = one
        failure = seen.interruption
        if failure:
            return Concern(agent, failure.kind, interruptions.described(*failure), agent.activity.turns)
        trouble = self._troubles.get(agent.id)
        if trouble and trouble.since == agent.activity.since:
            return trouble.concern
        return None

    def _departed(self, last: Standing) -> Standing:
        """Judge an agent that has left. One that never ran may have been rolled back, so it still counts."""
        if last.phase in ("removed", "abandoned", "lost"):
            return last
        picked_rival = self._picked_rival(last.agent)
        if picked_rival:
            return last._replace(phase="lost", detail=f"{picked_rival} was picked")
        last = last._replace(head=self._head(last.agent))
        if not last.agent.launch.prompted:
            detail = "it left the session before it started; see the broker's log"
            return last._replace(phase="abandoned", detail=detail)
        if last.tip != last.agent.start and self.is_merged(last):
            phase, detail = self._judge_merged(last)
            return last._replace(phase=phase, detail=detail)
        return last._replace(phase="removed", detail="")

    def _head(self, agent: Agent) -> str:
        return self.project.git.commit_of(self.project.base_ref(agent)) or agent.start
