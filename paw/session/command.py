"""Builds the command line and environment of one launch of one agent, and records that launch."""

import json
import os
import re
import shlex
import time
from collections.abc import Mapping
from pathlib import Path

from paw.agent import approval, briefing, conversation, git_hooks, mcp_servers, stash
from paw.ai_clis import home, registry
from paw.ai_clis.profile import Profile, Wired, Wiring, filled
from paw.mail import deliveries
from paw.panes import windows
from paw.panes.windows import PaneSpec
from paw.state.model import Agent, Session, Task
from paw.state.project import Project
from paw.system import checkouts, environment, files
from paw.system.run import own_command
from paw.worktree import redirect_agent

MAX_PROMPT_BYTES = 120_000  # Linux takes 131,071 in one argument
_HELD = "environment.json"  # in the folder of a queued agent
_LOOPBACK = "127.0.0.1,localhost,::1"
EXIT_NOTICE = "[git-paw] The CLI exited"  # on the screen, it ends what the CLI printed
# When the CLI ends, the pane is marked first, so that nothing more is typed into it, and input that is
# already on its way is thrown away before a shell can run it.
_AFTERWARDS = f"""\
status=$?
tmux set-option -p -t "$TMUX_PANE" @paw_exit "$status"
sh "$GIT_PAW_HOOK" exit </dev/null >/dev/null 2>&1
stty -icanon min 0 time 0; cat >/dev/null; stty sane
printf '\\n{EXIT_NOTICE} with status %s. To resume it: git paw restart %s\\n' "$status" "$GIT_PAW_BRANCH"
unset GIT_PAW_AGENT_ID GIT_PAW_LAUNCH
[ -z "$GIT_PAW_CONFINED" ] || cd / # a shell's prompt and start-up files may run what is in a folder
exec "${{SHELL:-/bin/sh}}"
"""


def prepare(project: Project, session: Session, agent: Agent, task: Task, user_hooks: Path) -> PaneSpec:
    """Do everything short of opening the pane. `user_hooks` is the folder of the person's git hooks."""
    return _Launch(project, session, agent, task, user_hooks).prepare()


class _Launch:
    """One launch of one agent's CLI."""

    def __init__(self, project: Project, session: Session, agent: Agent, task: Task, user_hooks: Path) -> None:
        self._project = project
        self._session = session
        self._agent = agent
        self._task = task
        self._id = os.urandom(8).hex()
        self._profile = registry.require(project.config, agent.cli)
        self._folder = project.agent_folder(agent.id)
        self._env = _environment(project, session, agent, task, self._id)
        self._env |= git_hooks.variables(project, session, agent, self._env, user_hooks)
        self._redirection = redirect_agent.variables(project, agent, self._env)
        self._homes = {name: self._env[name] for name in home.VARIABLES if name in self._env}
        deliveries.drop_sent(project, agent.id, self._id)
        self._acp = registry.speaks_acp(project.config, agent)
        if self._acp:
            self._opening = conversation.acp_opening(project, agent, self._profile, self._env)
        else:
            self._opening = conversation.opening(project, agent, self._profile, self._env)
        self._headless = self._acp or (agent.headless and self._opening.owed_prompt and bool(task.prompt))

    def prepare(self) -> PaneSpec:
        """Write the CLI's files and the pane's script, and record the launch."""
        agent = self._agent
        boot = briefing.boot_block(self._session, agent, self._profile.mcp, concluded=self._headless)
        wired = self._wire(boot)
        prompt = ""
        if self._opening.owed_prompt:
            prompt = _first_prompt(self._session, self._task, "" if wired.briefed else boot)

        first_script = self._folder / conversation.FIRST_SCRIPT
        if prompt and self._takes_prompt_at_start(wired):
            script = first_script
            self._write_script(script, wired, prompt)
            self._record(typed_prompt="")
        else:
            script = self._folder / "launch.sh"
            self._write_script(script, wired, prompt="")
            self._record(typed_prompt=_safe_to_type(prompt, self._profile))
            first_script.unlink(missing_ok=True)
        release_environment(self._project, agent)
        return PaneSpec(
            part=agent.id,
            label=agent.label,
            script=script,
            folder=agent.worktree,
            launch=self._id,
            order=agent.created_at,
            log_name=agent.branch,
        )

    def _wire(self, boot: str) -> Wired:
        """Ask the CLI's profile how to give it hooks, servers and its briefing, and write the files for that."""
        project = self._project
        worktree = self._agent.worktree
        wakeable = self._session.broker and not self._headless
        servers = mcp_servers.of(project, self._agent)
        wiring = Wiring(self._folder, worktree, self._env, boot, project.governed, wakeable, servers)
        wired = self._profile.wire(wiring._replace(reports=not self._acp))
        for path, content in wired.files.items():
            if path.parent == self._folder:
                files.write(path, content, 0o600)
            else:
                checkouts.write(worktree, str(path.relative_to(worktree)), content, 0o600)
        return wired

    def _takes_prompt_at_start(self, wired: Wired) -> bool:
        """Say whether the prompt can go with the command, instead of being typed once the CLI is up."""
        profile = self._profile
        if self._headless:
            return not self._acp
        if self._session.status == "paused" or wired.holds_prompt:
            return False
        if self._opening.has_history and not profile.prompts_on_resume:
            return False
        return bool(profile.prompt_args or profile.prompt_on_stdin)

    def _write_script(self, script: Path, wired: Wired, prompt: str) -> None:
        """Write the script that runs the CLI, with this prompt if there is one."""
        project = self._project
        agent = self._agent
        argv = self._arguments(wired, prompt)
        env = self._env | dict(wired.env)
        if project.config.sandbox.enabled:
            from paw.sandbox import confine

            argv = confine.agent(project, agent, self._redirected_inside(argv), env)
            env["GIT_PAW_CONFINED"] = "1"
        else:
            env |= self._redirection
            conversation.release(project, agent, self._profile, self._opening.conversation, env)
        if self._headless:
            argv = [*own_command(), "__headless", agent.id, "--", *argv]

        line = shlex.join(argv)
        if prompt and not self._profile.prompt_args:
            # printf is built into the shell, so the text is on no command line.
            line = f"printf %s {shlex.quote(prompt)} | {line}"
        windows.write_script(script, agent.worktree, env, f"{line}\n{_AFTERWARDS}")

    def _redirected_inside(self, argv: list[str]) -> list[str]:
        """Wrap the CLI so that only it is redirected. What runs outside the sandbox must not find the agent's code."""
        if not self._redirection:
            return argv
        script = self._folder / "redirect.sh"
        exports = [f"export {shlex.quote(f'{name}={value}')}\n" for name, value in self._redirection.items()]
        files.write(script, "".join(exports) + 'exec "$@"\n', 0o600)
        return ["/bin/sh", str(script), *argv]

    def _arguments(self, wired: Wired, prompt: str) -> list[str]:
        """Return the CLI's own command line."""
        profile = self._profile
        agent = self._agent
        argv = [profile.command]
        if self._acp:
            argv += profile.acp_args
        elif self._headless:
            argv += profile.headless_args
        argv += self._opening.args
        argv += wired.args
        if self._acp and profile.acp_model_option:
            return argv
        argv += approval.arguments(self._project, profile, agent.worktree, self._env)
        if agent.model:
            argv += filled(profile.model_args, MODEL=agent.model)
        if prompt and profile.prompt_args:
            fitted = deliveries.fitted(agent, prompt, MAX_PROMPT_BYTES, "task")
            argv += filled(profile.prompt_args, PROMPT=fitted)
        return argv

    def _record(self, typed_prompt: str) -> None:
        """Record the launch, and queue what is to be typed into it."""
        project = self._project
        agent = self._agent
        follow_up = ""
        if self._profile.slash_commands and (self._acp or not self._headless):
            follow_up = self._task.follow_up
        homes = {**agent.launch.homes, **self._homes}
        with project.db.transaction():
            if self._opening.owed_prompt:
                _queue_opening(project, agent, typed_prompt, follow_up)
            now = time.time()
            project.agents.update(agent.id, phase="ready", headless=self._headless)
            project.agents.update_launch(agent.id, id=self._id, at=now, failure="", prompted=True, homes=homes)
            project.agents.update_activity(agent.id, state="starting", since=now, waiting_for=None, hooked=False)
            conversation.note(project, agent, self._opening.conversation)


def _first_prompt(session: Session, task: Task, boot: str) -> str:
    """Return the task, after the boot block if the CLI has no other way to be given that."""
    if not boot:
        return task.prompt
    if task.prompt:
        return f"{boot}\n\n{task.prompt}"
    if session.mode == "supervisor":
        return f"{boot}\n\nYour task will follow as a message; wait for it."
    return ""


def _safe_to_type(prompt: str, profile: Profile) -> str:
    """Return the prompt so that an input box takes it as text, and as neither a command nor a name to complete."""
    first = prompt.lstrip()[:1]
    if first == "!" or (first == "/" and not profile.slash_commands):
        prompt = deliveries.PREFIX + prompt
    if re.search(r"(^|\s)[@$]\S*\n*\Z", prompt):
        prompt = prompt.rstrip("\n") + " "
    return prompt


def hold_environment(project: Project, agent: Agent, added: Mapping[str, str] = {}) -> None:
    """Save the environment for an agent's next launch, which another process or thread will make."""
    files.write(project.agent_folder(agent.id) / _HELD, json.dumps({**environment.inherited(), **added}), 0o600)


def callers_environment(project: Project, agent: Agent) -> dict[str, str]:
    """Return the environment of whoever asked for this launch."""
    held = project.agent_folder(agent.id) / _HELD
    if not held.exists():
        return environment.inherited()
    env: dict[str, str] = json.loads(held.read_text())
    return env


def release_environment(project: Project, agent: Agent) -> None:
    (project.agent_folder(agent.id) / _HELD).unlink(missing_ok=True)


def _queue_opening(project: Project, agent: Agent, prompt: str, follow_up: str) -> None:
    """Queue the first prompt and its follow-up, in place of those of an earlier launch."""
    for tag, text in ((conversation.FIRST, prompt), ("follow-up", follow_up)):
        deliveries.withdraw(project, agent.id, tag)
        if text:
            deliveries.queue(project, agent.id, text, own_turn=True, tag=tag)


def _environment(project: Project, session: Session, agent: Agent, task: Task, launch: str) -> dict[str, str]:
    """Return the variables of the agent's pane, before they are redirected."""
    folder = project.agent_folder(agent.id)
    env = callers_environment(project, agent)
    env.update(agent.launch.homes)  # its conversations are where it left them, whatever this shell says
    env.update(task.env)
    env |= {
        "GIT_PAW_REPO": project.key,
        "GIT_PAW_AGENT_ID": agent.id,
        "GIT_PAW_BRANCH": agent.branch,
        "GIT_PAW_WORKTREE": agent.path,
        "GIT_PAW_AGENT_DIR": str(folder),
        "GIT_PAW_HOOK": str(project.folder / "scripts/hook.sh"),
        "GIT_PAW_LAUNCH": launch,
    }
    env |= stash.variables(project, env)
    if session.broker:
        env["GIT_PAW_BROKER_URL"] = session.url(agent.secret)
        env |= dict.fromkeys(("NO_PROXY", "no_proxy"), _hosts_without_proxy(env))
    return env


def _hosts_without_proxy(env: Mapping[str, str]) -> str:
    """Add this machine to the hosts that are reached directly, so that no proxy sees the broker's secret."""
    hosts = env.get("NO_PROXY") or env.get("no_proxy")
    if not hosts:
        return _LOOPBACK
    if hosts == "*":
        return hosts
    return f"{hosts},{_LOOPBACK}"
