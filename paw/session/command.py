"""Builds the command line and environment of one launch of one agent, and records that launch."""

import json
import os
import shlex
import time

from paw.clis import registry
from paw.clis.profile import Wiring, filled
from paw.mail import deliveries
from paw.session import briefing, conversation, guards, panes, servers, stash
from paw.session.panes import PaneSpec
from paw.state.model import Agent, Session, Task
from paw.state.project import Project
from paw.system import environment, files
from paw.system.run import own_command

MAX_PROMPT_BYTES = 120_000  # Linux takes 131,071 in one argument
_HELD = "environment.json"
_HOMES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")
# When the CLI ends, the pane is marked first, so that nothing more is typed into it, and input that is
# already on its way is thrown away before a shell can run it.
_AFTERWARDS = """\
status=$?
tmux set-option -p -t "$TMUX_PANE" @paw_exit "$status"
sh "$GIT_PAW_HOOK" exit </dev/null >/dev/null 2>&1
stty -icanon min 0 time 0; cat >/dev/null; stty sane
printf '\\n[git-paw] The CLI exited with status %s. To resume it: git paw restart %s\\n' "$status" "$GIT_PAW_AGENT_ID"
unset GIT_PAW_AGENT_ID GIT_PAW_LAUNCH
[ -z "$GIT_PAW_CONFINED" ] || cd / # a shell's prompt and start-up files may run what is in a folder
exec "${SHELL:-/bin/sh}"
"""


def prepare(project: Project, session: Session, agent: Agent, task: Task) -> PaneSpec:
    """Everything short of opening the pane."""
    profile, folder = registry.require(project.config, agent.cli), project.agent_folder(agent.id)
    launch = os.urandom(8).hex()
    env = _environment(project, session, agent, task, launch)
    deliveries.drop_sent(project, agent.id, launch)
    opening = conversation.opening(project, agent, task, profile, env)
    boot = briefing.boot_block(session, agent, profile.mcp)
    prompt = task.prompt if opening.owed_prompt else ""
    headless = agent.headless and bool(prompt)
    governed = project.governed
    wakeable = session.broker and not headless
    wired = profile.wire(Wiring(folder, agent.worktree, env, boot, governed, wakeable, servers.of(project, agent)))
    for path, content in wired.files.items():
        files.write(path if path.parent == folder else files.inside(agent.worktree, str(path)), content, 0o600)
    if opening.owed_prompt and not prompt and boot and session.mode == "supervisor" and not wired.briefed:
        prompt = "Your task will follow as a message; wait for it."
    if prompt and boot and not wired.briefed:
        prompt = f"{boot}\n\n{prompt}"
    held = session.status == "paused" or wired.holds_prompt or (opening.has_history and not profile.prompts_on_resume)
    on_line = bool(prompt and profile.prompt_args) and (headless or not held)
    argv = [
        profile.command,
        *(profile.headless_args if headless else ()),
        *opening.args,
        *wired.args,
        *profile.approval_args.get(project.config.supervisor.agent_approval, ()),
        *(filled(profile.model_args, MODEL=agent.model) if agent.model else ()),
    ]
    if on_line:
        argv += filled(profile.prompt_args, PROMPT=deliveries.fitted(agent, prompt, MAX_PROMPT_BYTES, "task"))
    if project.config.sandbox.enabled:
        from paw.session import confine

        argv, env["GIT_PAW_CONFINED"] = confine.agent(project, agent, argv, env), "1"
    if headless:
        argv = [*own_command(), "__headless", agent.id, "--", *argv]
    script = folder / (conversation.FIRST_SCRIPT if on_line else "launch.sh")
    panes.write_script(script, agent.worktree, {**env, **wired.env}, f"{shlex.join(argv)}\n{_AFTERWARDS}")
    with project.db.transaction():
        if opening.owed_prompt:
            _queue_opening(
                project,
                agent,
                "" if on_line else prompt,
                task.follow_up if profile.slash_commands and not headless else "",
            )
        project.agents.update(
            agent.id,
            phase="ready",
            launch=launch,
            failure="",
            launched_at=time.time(),
            prompted=True,
            headless=headless,
            homes={**agent.homes, **{name: env[name] for name in _HOMES if name in env}},
            hooked=False,
            activity="starting",
            waiting_for=None,
            activity_at=time.time(),
            **conversation.noted(agent, opening.conversation),
        )
    (folder / _HELD).unlink(missing_ok=True)
    if not on_line:
        (folder / conversation.FIRST_SCRIPT).unlink(missing_ok=True)
    return PaneSpec(agent.id, agent.label, script, agent.worktree, launch, agent.created_at, agent.branch)


def hold_environment(project: Project, agent: Agent) -> None:
    """A queued agent gets the environment of whoever asked for it, not of whoever launches it."""
    files.write(project.agent_folder(agent.id) / _HELD, json.dumps(environment.inherited()), 0o600)


def _queue_opening(project: Project, agent: Agent, prompt: str, follow_up: str) -> None:
    for tag, text in ((conversation.FIRST, prompt), ("follow-up", follow_up)):
        deliveries.withdraw(project, agent.id, tag)
        if text:
            deliveries.queue(project, agent.id, text, own_turn=True, tag=tag)


def _environment(project: Project, session: Session, agent: Agent, task: Task, launch: str) -> dict[str, str]:
    # Its conversations are where it left them, whatever the shell that recovers it says.
    held = project.agent_folder(agent.id) / _HELD
    env = {**(json.loads(held.read_text()) if held.exists() else environment.inherited()), **agent.homes, **task.env}
    env |= {
        "GIT_PAW_REPO": project.key,
        "GIT_PAW_AGENT_ID": agent.id,
        "GIT_PAW_BRANCH": agent.branch,
        "GIT_PAW_WORKTREE": agent.path,
        "GIT_PAW_AGENT_DIR": str(project.agent_folder(agent.id)),
        "GIT_PAW_HOOK": str(project.folder / "scripts/hook.sh"),
        "GIT_PAW_LAUNCH": launch,
    }
    env |= stash.variables(project, env)
    if session.broker:
        env |= guards.variables(project, session, agent, env)
        env["GIT_PAW_BROKER_URL"] = session.url(agent.secret)
        direct = [env.get("NO_PROXY") or env.get("no_proxy"), "127.0.0.1,localhost,::1"]
        env["NO_PROXY"] = env["no_proxy"] = "*" if direct[0] == "*" else ",".join(filter(None, direct))
    return env
