"""hook.sh: a CLI's lifecycle hooks report in here, and take the agent's mail back with them."""

import json
import time

from paw.ai_clis import hooks, registry
from paw.broker import waiters
from paw.broker.calls import Context, Failed
from paw.delivery import activity
from paw.delivery.spool import Call
from paw.errors import UsageError
from paw.mail import deliveries
from paw.mail.deliveries import Moment
from paw.state.model import Agent

MAX_REPLY_BYTES = 8000  # the CLIs cut a hook's text not far above this
WAIT_SECONDS = 600  # after which hook.sh asks again
_MOMENTS: dict[str, Moment] = {"tool": "mid-turn", "stop": "turn-end"}


def handle(context: Context, call: Call) -> str:
    if len(call.args) != 2:
        raise UsageError("expected a verb and a launch")
    (verb, launch), project = call.args, context.project
    if verb == "guard":
        from paw.caws import guard

        return guard.reply(project, call.stdin, project.agents.get(context.caller))
    if verb == "wait":
        return _wait(context, launch)
    report = hooks.read(call.stdin)
    # The turn is not over if there is mail, so nobody may see it end in between.
    with project.db.transaction():
        agent = activity.hear(project, context.caller, launch, verb, report, time.time())
        if not agent or verb not in _MOMENTS or report.from_subagent:
            return ""
        reply = registry.profile(project.config, agent.cli).hand_over
        text = reply and _take(context, agent, _MOMENTS[verb])
    return json.dumps(reply(report.event, text)) if reply and text else ""


def _wait(context: Context, launch: str) -> str:
    """The mail, once the agent is idle and has some; nothing if hook.sh should just ask again."""
    deadline = time.monotonic() + WAIT_SECONDS
    with waiters.armed(launch) as waiter:
        while time.monotonic() < deadline:
            agent = context.project.agents.get(context.caller)
            if not agent or agent.launch.id != launch or not waiters.is_current(launch, waiter) or context.hung_up():
                raise Failed("this waiter is no longer needed", 1)
            if agent.activity.state == "idle" and (text := _take(context, agent, "woken")):
                return text
            waiter.wait(30)
            waiter.clear()
    return ""


def _take(context: Context, agent: Agent, moment: Moment) -> str:
    carried = deliveries.carried(context.project)
    if (last := carried.get(agent.id)) and last.call_id == context.call_id:
        return last.text  # it is asking again, so it never heard the answer
    with deliveries.handing(context.project, agent, moment) as handing:
        if not handing or context.hung_up():
            return ""
        text = handing.text(MAX_REPLY_BYTES)
        with context.project.db.transaction():
            handing.taken()
            carried.put(agent.id, deliveries.Carried(context.call_id, text))
            activity.change(context.project, agent, "working")
        return text
