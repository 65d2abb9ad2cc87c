"""The default config, with every setting commented out and explained."""

import re
from collections.abc import Mapping

_TEMPLATE = """\
## git-paw settings. A repository's .git-paw/config.toml is laid over the global file.
## To change one, remove the # from its line and from its [table] line.
## The values are the defaults, except those marked "example".

# default_cli = "claude"  # example; preselected, and used where no picker shows
# default_spec_cli = "claude"  # example; for specs that name no CLI
# branch_prefix = "spec/"  # for branches made from specs
# mouse = true
# worktree_placement = "sibling"  # beside the repository; "child" is in .git-paw/worktrees
# base = "origin/main"  # example; the default for --base, which is otherwise the branch that you are on
# fetch_on_create = false  # fetch before making a branch, and start it from what was fetched
# docs_base_url = "https://example.com/docs"  # example; lets agents fetch pages from it

## Where `start --from-all-specs` finds work.
# [specs]
# type = "openspec"  # example; or markdown, speckit, superpowers, caws
# dir = "specs"  # example; otherwise the format's usual folder

## For `start --preset backend`.
# [presets.backend]
# branches = ["feat/api", "feat/db"]  # example
# cli = "claude"  # example

## Another machine, for `add --host box`. `git paw host add` writes this in your own config.
# [hosts.box]
# ssh = "me@box.example.com"  # example; or command = ["docker", "exec", "-i", "dev"]
# max_agents = 10  # example; otherwise 25
# gate_slots = 2  # example; how many gate runs it takes at once
# env = ["ANTHROPIC_API_KEY"]  # example; the variables of yours that its agents get
# copy_files = true  # example; send it the untracked files that new worktrees are given

## A CLI of your own, or changes to a built-in one.
# [clis.my-agent]
# command = "/usr/local/bin/my-agent"  # example
# prompt_args = "--message {{PROMPT}}"  # example; without it the prompt is typed

# [logging]
# enabled = false  # record panes, for `git paw replay`

# [layout]
# mode = "grid"  # or "windows", one for each agent
# border_affordances = true  # labelled borders
# dashboard_key = "g"  # example; after tmux's prefix, goes to the dashboard
# next_key = "a"  # example; after tmux's prefix, goes to the next agent that needs you

# [worktree.env]
# copy = []  # files to copy into each new worktree, such as ".env"

## Each worktree gets its own port for each of vars, in .env.local.
# [worktree.ports]
# base = 0
# stride = 0
# vars = []

# [worktree.hooks]
# on_create = "npm ci"  # example
# on_remove = "docker compose down"  # example

## The commands are the gates that `verify` and `land` run.
# [supervisor]
# enabled = false  # example; true lets an AI session of yours direct the agents
# cli = "claude"  # example; the orchestrator's
# setup_command = "npm ci"  # example
# fmt_check_command = "npm run format:check"  # example
# lint_command = "npm run lint"  # example
# build_command = "npm run build"  # example
# test_command = "npm test"  # example
# spec_validate_command = "openspec validate --all"  # example
# doc_build_command = "npm run docs"  # example
# doc_tool_command = "npx typedoc"  # example
# security_audit_command = "npm audit"  # example
# gate_timeout_seconds = 1800
# agent_approval = "auto"  # or manual, full-auto
# verify_on_commit_nudge = true
# strict_branch_guard = true  # refuse an agent's commit on another branch
# auto_revert = false  # the orchestrator may revert a role violation unasked
# manual_approvals_log = true
# no_progress_window_seconds = 1500
# context_bloat_threshold_k = 250
# blocked_on_supervisor_window_seconds = 900
# branch_refresh = false  # rebase idle, clean agents after a landing
# learnings = false

# [supervisor.learnings_config]
# flush_interval_seconds = 60
# broker_publish = "auto"  # or force_off

# [supervisor.conflict]
# window_seconds = 120
# warn_on_intent_overlap = true
# escalate_on_violation = true

# [supervisor.tell]
# mode = "feedback"  # or send-keys
# inventory_max_age_seconds = 60

# [supervisor.correction]
# auto_loopback = false  # hand failed gates back to the agent
# max_cycles = 5
# escalate_after_cycles = 3
# on_exhausted = "escalate"  # or abandon
# gate_tags = ["testing", "regression", "spec audit", "doc audit", "security audit", "scope"]

# [land]
# keep = []  # patterns of ignored files that stay from one gate run to the next
# ahead = true  # example; run the gates on agents' commits in the background. Unset: only in the sandbox
# slots = 1  # how many gate runs at once, each in a scratch worktree of its own
# require_review = false  # only a commit that you have approved lands

## A conflict in one of these files alone is settled by running its command.
# [land.regenerate]
# "uv.lock" = "uv lock"  # example

# [radar]
# ignore = []  # patterns of files whose conflicts are not reported

# [broker]
# enabled = true  # false gives bare panes
# port = 9119  # example; otherwise 9119 or else a free one
# bind = "127.0.0.1"
# wave_stall_minutes = 30  # 0 is never

# [broker.watcher]
# republish_working_ttl_seconds = 60

# [dashboard]
# show_message_log = true  # example; otherwise as default_visible below

# [dashboard.broker_log]
# max_messages = 500
# default_visible = true
# height_lines = 20

# [notifications]
# enabled = true
# on_approval = true
# on_stopped = false
# backend = "auto"  # or macos, notify-send, command, tmux
# command = "my-notifier"  # example
# max_per_hour = 12
# quiet_hours_start = "22:00"  # example
# quiet_hours_end = "07:00"  # example

## Documents that agents are pointed to, from the repository's root.
# [governance]
# adr = "docs/adr"  # example
# docs = "docs"  # example
# test_strategy = "docs/testing.md"  # example
# security = "docs/security.md"  # example
# dod = "docs/definition-of-done.md"  # example
# constitution = "docs/constitution.md"  # example
# readme = "README.md"  # example

# [opsx]
# role_gating = "warn"  # or block, off: when a worker archives an OpenSpec change

# [mcp]
# name = "git-paw"

# [sandbox]
# enabled = false
# read_dirs = []
# write_dirs = []
# read_files = []
# write_files = []
# trusted_drivers = []  # git filter, merge and diff drivers that run no code of a worktree

# [sandbox.network]
# block = false

## Tells each agent of its pull request's checks, conflicts and comments, through gh.
# [pr_watch]
# enabled = true  # example; unless it is set, only the requests that `git paw pr` opened are watched
# notify_ci_failures = true
# notify_ci_recovery = true
# notify_merge_conflicts = true
# notify_review_comments = true
# notify_pr_comments = true
# notify_review_decisions = true
# notify_pr_lifecycle = true
# notify_untrusted_authors = true  # tell the orchestrator whose comments are held
# poll_pending = "30s"  # while a check is running
# poll_terminal = "5m"
# poll_merged = "15m"
# debounce = "2m"  # between messages to one agent
# max_notifications_per_pr = 10  # wake-ups for one commit
# comment_author_allowlist = []  # trusted logins, and the only way to trust a bot
# trusted_author_associations = ["OWNER", "MEMBER", "COLLABORATOR"]

## Add one table like this for each trigger; docs/triggers.md has every key.
##   [[trigger]]
##   name = "nightly"
##   schedule.cron = "0 3 * * *"
##   action = { type = "command", command = "make test", deliver.inbox = "orchestrator" }

## Add one table like this for each MCP server that every agent is to get.
##   [[mcp_servers]]
##   name = "notes"
##   command = "notes-server"
##   args = ["--folder", "{worktree_path}"]
"""


def text(chosen: Mapping[str, object] | None = None) -> str:
    """The template, with any chosen settings, such as `{"specs.type": "speckit"}`, switched on."""
    import tomli_w

    lines, waiting = _TEMPLATE.split("\n"), dict(chosen or {})
    prefix, header = "", None
    for at, line in enumerate(lines):
        if table := re.fullmatch(r"# \[(.+)\]", line):
            prefix, header = f"{table[1]}.", at
        elif (key := re.match(r"# (\w+) = ", line)) and prefix + key[1] in waiting:
            lines[at] = tomli_w.dumps({key[1]: waiting.pop(prefix + key[1])}).rstrip()
            if header:
                lines[header] = lines[header].removeprefix("# ")
    if waiting:
        raise KeyError(*waiting)
    return "\n".join(lines)
