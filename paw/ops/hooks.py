"""Operations for an AI CLI's lifecycle hooks, which report in and take the agent's mail back with them."""

import json
import time

from paw.ai_clis import hooks, registry
from paw.delivery import activity, waiters
from paw.errors import PawError
from paw.mail import deliveries
from paw.mail.deliveries import Moment
from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project

MAX_REPLY_BYTES = 8000  # the CLIs cut a hook's text not far above this
WAIT_SECONDS = 600  # after which hook.sh asks again
_MOMENTS: dict[str, Moment] = {"tool": "mid-turn", "stop": "turn-end"}


@operation("member", "writes")
def report(project: Project, caller: Caller, launch: str, verb: str, payload: str) -> str:
    """Record what the caller's CLI is doing, and return the reply that hands it its mail, if there is any."""
    heard = hooks.read(payload)
    # The turn is not over if there is mail, so nobody may see it end in between.
    with project.db.transaction():
        agent = activity.hear(project, caller.member, launch, verb, heard, time.time())
        if not agent or verb not in _MOMENTS or heard.from_subagent:
            return ""
        hand_over = registry.profile(project.config, agent.cli).hand_over
        if not hand_over:
            return ""
        text = _take_mail(project, caller, agent, _MOMENTS[verb])
    return json.dumps(hand_over(heard.event, text)) if text else ""


@operation("member", "writes")
def wait_for_mail(project: Project, caller: Caller, launch: str) -> str:
    """Return the caller's mail once it is idle and has some, or nothing if it should just ask again."""
    deadline = time.monotonic() + WAIT_SECONDS
    with waiters.armed(launch) as waiter:
        while time.monotonic() < deadline:
            agent = project.agents.get(caller.member)
            if not agent or agent.launch.id != launch or not waiters.is_current(launch, waiter) or caller.hung_up():
                raise PawError("this waiter is no longer needed")
            if agent.activity.state == "idle":
                text = _take_mail(project, caller, agent, "woken")
                if text:
                    return text
            waiter.wait(30)
            waiter.clear()
    return ""


@operation("member", "writes")
def judge_edit(project: Project, caller: Caller, payload: str) -> str:
    """Judge an edit by CAWS's rules, and return the reply that refuses it, if it is refused."""
    from paw.caws import guard  # only a governed repository has this hook

    return guard.reply(project, payload, project.agents.get(caller.member))


def _take_mail(project: Project, caller: Caller, agent: Agent, moment: Moment) -> str:
    carried = deliveries.carried(project)
    last = carried.get(agent.id)
    if last and last.call_id == caller.call_id:
        return last.text  # it is asking again, so it never heard the answer
    with deliveries.handing(project, agent, moment) as handing:
        if not handing or caller.hung_up():
            return ""
        text = handing.text(MAX_REPLY_BYTES)
        with project.db.transaction():
            handing.taken()
            carried.put(agent.id, deliveries.Carried(caller.call_id, text))
            activity.change(project, agent, "working")
        return text
