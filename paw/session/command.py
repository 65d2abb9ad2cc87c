"""Builds the command line and environment of one launch of one agent, and records that launch."""

import json
import os
import re
import shlex
import time
from collections.abc import Mapping, Sequence

from paw.agent import approval, briefing, conversation, git_hooks, mcp_servers, stash
from paw.ai_clis import home, registry
from paw.ai_clis.profile import Profile, Wiring, filled
from paw.mail import deliveries
from paw.panes import windows
from paw.panes.windows import PaneSpec
from paw.state.model import Agent, Session, Task
from paw.state.project import Project
from paw.system import checkouts, environment, files
from paw.system.run import own_command

MAX_PROMPT_BYTES = 120_000  # Linux takes 131,071 in one argument
_HELD = "environment.json"
# When the CLI ends, the pane is marked first, so that nothing more is typed into it, and input that is
# already on its way is thrown away before a shell can run it.
_AFTERWARDS = """\
status=$?
tmux set-option -p -t "$TMUX_PANE" @paw_exit "$status"
sh "$GIT_PAW_HOOK" exit </dev/null >/dev/null 2>&1
stty -icanon min 0 time 0; cat >/dev/null; stty sane
printf '\\n[git-paw] The CLI exited with status %s. To resume it: git paw restart %s\\n' "$status" "$GIT_PAW_BRANCH"
unset GIT_PAW_AGENT_ID GIT_PAW_LAUNCH
[ -z "$GIT_PAW_CONFINED" ] || cd / # a shell's prompt and start-up files may run what is in a folder
exec "${SHELL:-/bin/sh}"
"""


def prepare(project: Project, session: Session, agent: Agent, task: Task) -> PaneSpec:
    """Do everything short of opening the pane."""
    profile = registry.require(project.config, agent.cli)
    folder = project.agent_folder(agent.id)
    launch = os.urandom(8).hex()
    env = _environment(project, session, agent, task, launch)
    homes = {name: env[name] for name in home.VARIABLES if name in env}
    deliveries.drop_sent(project, agent.id, launch)
    opening = conversation.opening(project, agent, profile, env)
    headless = agent.headless and opening.owed_prompt and bool(task.prompt)
    boot = briefing.boot_block(session, agent, profile.mcp)
    wakeable = session.broker and not headless
    wiring = Wiring(folder, agent.worktree, env, boot, project.governed, wakeable, mcp_servers.of(project, agent))
    wired = profile.wire(wiring)
    for path, content in wired.files.items():
        if path.parent == folder:
            files.write(path, content, 0o600)
        else:
            checkouts.write(agent.worktree, str(path.relative_to(agent.worktree)), content, 0o600)

    prompt = ""
    if opening.owed_prompt:
        prompt = _first_prompt(session, task, "" if wired.briefed else boot)
    held = session.status == "paused" or wired.holds_prompt or (opening.has_history and not profile.prompts_on_resume)
    takes_prompt = bool(profile.prompt_args or profile.prompt_on_stdin)
    given_at_start = bool(prompt) and (headless or (takes_prompt and not held))

    argv = _arguments(project, agent, profile, [*opening.args, *wired.args], env, headless)
    if given_at_start and profile.prompt_args:
        argv += filled(profile.prompt_args, PROMPT=deliveries.fitted(agent, prompt, MAX_PROMPT_BYTES, "task"))
    env |= wired.env
    if project.config.sandbox.enabled:
        from paw.sandbox import confine

        argv = confine.agent(project, agent, argv, env)
        env["GIT_PAW_CONFINED"] = "1"
    else:
        conversation.release(project, agent, profile, opening.conversation, env)
    if headless:
        argv = [*own_command(), "__headless", agent.id, "--", *argv]
    line = shlex.join(argv)
    if given_at_start and not profile.prompt_args:
        # printf is built into the shell, so the text is on no command line.
        line = f"printf %s {shlex.quote(prompt)} | {line}"
    script = folder / (conversation.FIRST_SCRIPT if given_at_start else "launch.sh")
    windows.write_script(script, agent.worktree, env, f"{line}\n{_AFTERWARDS}")

    with project.db.transaction():
        if opening.owed_prompt:
            typed = "" if given_at_start else _safe_to_type(prompt, profile)
            follow_up = task.follow_up if profile.slash_commands and not headless else ""
            _queue_opening(project, agent, typed, follow_up)
        now = time.time()
        homes = {**agent.launch.homes, **homes}
        project.agents.update(agent.id, phase="ready", headless=headless)
        project.agents.update_launch(agent.id, id=launch, at=now, failure="", prompted=True, homes=homes)
        project.agents.update_activity(agent.id, state="starting", since=now, waiting_for=None, hooked=False)
        conversation.note(project, agent, opening.conversation)
    (folder / _HELD).unlink(missing_ok=True)
    if not given_at_start:
        (folder / conversation.FIRST_SCRIPT).unlink(missing_ok=True)
    return PaneSpec(agent.id, agent.label, script, agent.worktree, launch, agent.created_at, agent.branch)


def _first_prompt(session: Session, task: Task, boot: str) -> str:
    """Return the task, after the boot block if the CLI has no other way to be given that."""
    if not boot:
        return task.prompt
    if task.prompt:
        return f"{boot}\n\n{task.prompt}"
    if session.mode == "supervisor":
        return f"{boot}\n\nYour task will follow as a message; wait for it."
    return ""


def _arguments(
    project: Project, agent: Agent, profile: Profile, args: Sequence[str], env: Mapping[str, str], headless: bool
) -> list[str]:
    argv = [profile.command]
    if headless:
        argv += profile.headless_args
    argv += args
    argv += approval.arguments(project, profile, agent.worktree, env)
    if agent.model:
        argv += filled(profile.model_args, MODEL=agent.model)
    return argv


def _safe_to_type(prompt: str, profile: Profile) -> str:
    """Return the prompt so that an input box takes it as text, and as neither a command nor a name to complete."""
    if prompt.lstrip().startswith("!") or (prompt.lstrip().startswith("/") and not profile.slash_commands):
        prompt = deliveries.PREFIX + prompt
    if re.search(r"(^|\s)[@$]\S*\n*\Z", prompt):
        prompt = prompt.rstrip("\n") + " "
    return prompt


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
    env = {
        **(json.loads(held.read_text()) if held.exists() else environment.inherited()),
        **agent.launch.homes,
        **task.env,
    }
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
    env |= git_hooks.variables(project, session, agent, env)
    if session.broker:
        env["GIT_PAW_BROKER_URL"] = session.url(agent.secret)
        direct = [env.get("NO_PROXY") or env.get("no_proxy"), "127.0.0.1,localhost,::1"]
        env["NO_PROXY"] = env["no_proxy"] = "*" if direct[0] == "*" else ",".join(filter(None, direct))
    return env
