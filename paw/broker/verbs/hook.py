"""hook.sh: what an AI CLI's lifecycle hooks call."""

from paw.broker.calls import Context
from paw.delivery.spool import Call
from paw.errors import UsageError
from paw.ops import hooks


def handle(context: Context, call: Call) -> str:
    if len(call.args) != 2:
        raise UsageError("expected a verb and a launch")
    verb, launch = call.args
    if verb == "guard":
        return hooks.judge_edit(context.project, context.caller, call.stdin)
    if verb == "wait":
        return hooks.wait_for_mail(context.project, context.caller, launch)
    return hooks.report(context.project, context.caller, launch, verb, call.stdin)
