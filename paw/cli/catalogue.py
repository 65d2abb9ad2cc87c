"""Every command, by theme. Only the one that is called gets imported."""

GROUPS = {
    "Every day": {
        "start": "Launch agents, or return to the session",
        "status": "Show the session and what each agent is doing",
        "land": "Test the agents' branches and merge those that pass",
        "purge": "End the session and remove its worktrees; unmerged work is kept",
    },
    "Agents": {
        "add": "Hand out a task, a list or an issue, each to a new agent",
        "list": "One row for each agent, those that need you first",
        "attach": "Go to the session, or to one agent's pane",
        "tell": "Give an agent a prompt",
        "logs": "Show an agent's output",
        "info": "Show all that is known about an agent",
        "path": "Print an agent's worktree",
        "exec": "Run a command, or a shell, in an agent's worktree and environment",
        "tokens": "Show how many tokens the agents have used",
        "pause": "Detach and close the broker; the CLIs keep running",
        "stop": "End the CLIs, or one; worktrees and conversations stay",
        "restart": "Restart an agent's CLI in its own conversation",
        "continue": "Set agents going again after an API error, a usage limit or a reboot",
        "remove": "Remove agents and their worktrees",
        "fork": "Make a new agent from another's work and conversation",
        "migrate": "Hand an agent's conversation to another CLI",
        "rename": "Give an agent a name",
        "star": "Protect an agent from remove and purge",
        "unstar": "Take that protection away",
    },
    "Integrate": {
        "radar": "Show whose work conflicts, committed or not",
        "diff": "Show what an agent changed since its base",
        "verify": "Run the gates on agents' work merged with its base",
        "pr": "Test agents' branches, push them, and open their pull requests",
        "sync": "Fetch, notice what was merged, and bring the agents up to date",
        "undo": "Restore a checkpoint, or take back the last landing",
        "forget": "Delete checkpoints, and the files kept with them",
    },
    "Coordinate": {
        "dashboard": "Watch and steer the agents",
        "note": "Set an agent's status line",
        "msg": "Send and read messages and topics",
        "store": "Keep documents that agents share",
        "notify": "Send yourself a desktop notification",
        "approvals": "Show the permission prompts that agents waited on",
        "replay": "Show a recorded pane log",
        "broker": "Start, stop or find the broker",
    },
    "Automate": {
        "scenario": "Launch a team of agents from a file",
        "trigger": "Show and control scheduled and file-watch triggers",
        "mcp": "Serve MCP on stdio, or manage the agents' MCP servers",
    },
    "Govern": {
        "specs": "Create, list and close CAWS specs",
        "scope": "Say whether a path is in a spec's scope",
        "claim": "Show or take ownership of this worktree",
        "gates": "Run the policy gates",
        "evidence": "Record and list evidence in the audit log",
        "waiver": "Create, list and revoke gate waivers",
    },
    "Set up": {
        "init": "Write this repository's config, helpers and skills",
        "demo": "Watch scripted agents work in a scratch repository",
        "doctor": "Check the machine, the config and the repository",
        "config": "Show, compare, reset or trust the config",
        "list-clis": "List the detected and custom AI CLIs",
        "add-cli": "Register a custom AI CLI",
        "remove-cli": "Unregister a custom AI CLI",
        "setup-cli": "Let an AI CLI call git-paw's helpers without asking",
        "sandbox": "Explain what the sandbox allows",
        "completions": "Print a shell completion script",
        "help": "List the commands, or show one's options",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}
# Callable but not listed. Those with underscores are run by git-paw itself.
HIDDEN = {
    "selftest": "Run a whole session life cycle in a throwaway repository",
    "__broker": "Host the broker",
    "__call": "Run a helper's call without a broker",
    "__courier": "Deliver queued prompts in a session without a broker",
    "__upgrade": "Replace the broker and scripts of a session that an older git-paw started",
    "__thin": "Delete the files of removed worktrees that are held elsewhere",
    "__renew": "Put git-paw's helpers back in an agent's worktree",
    "__retile": "Fit the panes to the terminal",
    "__headless": "Run a CLI once and render its stream",
    "__guard": "Judge an edit for a CLI's hook",
    "__demo-agent": "Play a scripted agent",
    "__complete": "Complete a command line",
}
ALIASES = {
    "a": "attach",
    "completion": "completions",
    "daemon": "broker",
    "doc": "doctor",
    "l": "logs",
    "ls": "list",
    "n": "add",
    "new": "add",
    "resume": "start",
    "rm": "remove",
    "t": "tell",
}


def module_of(command: str) -> str:
    return "paw.cli.commands." + command.removeprefix("_").replace("-", "_")
