"""The table of MCP tools. Each is an operation, a name, and the way in which its result becomes JSON.

The operation gives the rest: the description, the hints, who is offered it, and its parameters up to any `*`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from paw.mcp import answers
from paw.mcp.answers import Answer
from paw.ops import (
    attempts,
    caws,
    changes,
    coordination,
    documents,
    files,
    hosts,
    land,
    launch,
    messages,
    overview,
    prompts,
    queue,
    reports,
    review,
    session,
    team,
)
from paw.ops.operation import Operation


class Tool(NamedTuple):
    name: str
    operation: Operation[..., Any]
    render: Callable[[Any], Answer] = answers.whole
    aliases: Mapping[str, str] = {}  # the client's names for parameters, where Python cannot have them
    runs_gates: bool = False


TOOLS = (
    Tool("get_session_status", overview.session_status, answers.under("session")),
    Tool("get_session_summary", overview.session_summary, answers.under("summary")),
    Tool("get_intents", coordination.intents, answers.under("intents")),
    Tool("get_intent", coordination.intent, answers.under("intent")),
    Tool("get_learnings", coordination.learned, answers.under("sections")),
    Tool("wait_for_events", coordination.wait_for_events),
    Tool("publish_status", reports.status, answers.published),
    Tool("publish_artifact", reports.done, answers.published),
    Tool("publish_blocked", reports.blocked, answers.published, aliases={"source": "from"}),
    Tool("publish_question", reports.ask, answers.published),
    Tool("publish_verified", reports.verified, answers.published),
    Tool("publish_feedback", reports.feedback, answers.published),
    Tool("tell", prompts.tell, answers.under("deliveries")),
    Tool("send_message", messages.send),
    Tool("publish_message", messages.publish),
    Tool("read_messages", messages.read),
    Tool("list_topics", messages.list_topics, answers.under("topics")),
    Tool("get_specs", documents.specs),
    Tool("get_spec", documents.spec, answers.under("spec")),
    Tool("get_tasks", documents.tasks, answers.under("tasks")),
    Tool("get_task", documents.task, answers.under("task")),
    Tool("get_dependency_graph", documents.dependency_graph),
    Tool("get_skill", documents.skill, answers.or_why_not("skill")),
    Tool("get_adrs", documents.decisions, answers.under("adrs")),
    Tool("get_adr", documents.decision, answers.under("adr")),
    Tool("get_test_strategy", documents.strategy_of_tests, answers.under("content")),
    Tool("get_security_checklist", documents.security_checklist, answers.under("content")),
    Tool("get_dod", documents.definition_of_done, answers.under("content")),
    Tool("check_dod", documents.checklist),
    Tool("get_constitution", documents.constitution, answers.under("content")),
    Tool("get_readme", documents.readme, answers.under("content")),
    Tool("list_docs", documents.pages, answers.pages),
    Tool("get_doc", documents.page, answers.or_why_not("content")),
    Tool("list_files", files.listed, answers.under("files")),
    Tool("read_file", files.read, answers.or_why_not("content")),
    Tool("search_code", files.search),
    Tool("get_branches", files.branches, answers.under("branches")),
    Tool("get_recent_commits", files.commits, answers.under("commits")),
    Tool("get_diff", files.diff, answers.diff),
    Tool("start_session", launch.start_session, answers.launched),
    Tool("add_agent", launch.add_agent, answers.launched),
    Tool("list_hosts", hosts.every, answers.under("hosts")),
    Tool("pause_session", session.pause, answers.paused),
    Tool("stop_session", session.stop, answers.stopped),
    Tool("purge_session", session.purge, answers.purged),
    Tool("get_conflicts", changes.warnings, answers.under("conflicts")),
    Tool("radar", changes.radar, answers.radar),
    Tool("get_changes", changes.summary, answers.changes),
    Tool("get_review", review.standing),
    Tool("comment_on_lines", review.comment_on_lines),
    Tool("get_queue", queue.queue),
    Tool("get_gate_output", queue.gate_output),
    Tool("verify", land.verify, answers.verdicts, runs_gates=True),
    Tool("compare", attempts.compare, runs_gates=True),
    Tool("pick", attempts.pick, answers.picked),
    Tool("land", land.land, runs_gates=True),
    Tool("pr", team.pr, runs_gates=True),
    Tool("sync", team.sync),
)

# These are offered only where `.caws/` exists.
GOVERNANCE_TOOLS = (
    Tool("get_governance_status", caws.status),
    Tool("get_policy", caws.policy, answers.under("policy")),
    Tool("list_governed_specs", caws.list_specs),
    Tool("get_governed_spec", caws.get_spec),
    Tool("check_scope", caws.check_scope),
    Tool("list_waivers", caws.list_waivers),
    Tool("list_evidence", caws.list_evidence, answers.under("events")),
)
