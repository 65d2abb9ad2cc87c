"""Which settings of a repository's config run programs or widen permissions."""

from typing import Any

from paw.config.load import Config


def sensitive(config: Config) -> dict[str, Any]:
    """Those settings, by dotted key, with the values that the repository gives them."""
    table = config.repo.table if config.repo else {}
    found = {
        key: table[key]
        for key in ("sandbox", "land", "pr_watch", "trigger", "mcp_servers", "docs_base_url")
        if table.get(key)
    }
    found |= {f"clis.{name}": cli for name, cli in table.get("clis", {}).items()}
    for section, key in (("worktree", "hooks"), ("notifications", "command")):
        if value := table.get(section, {}).get(key):
            found[f"{section}.{key}"] = value
    for key, value in table.get("supervisor", {}).items():
        if key.endswith("_command") and value:
            found[f"supervisor.{key}"] = value
    if table.get("broker", {}).get("bind", "localhost") not in ("localhost", "127.0.0.1", "::1"):
        found["broker.bind"] = table["broker"]["bind"]
    levels = ["manual", "auto", "full-auto"]
    level = config.settings.supervisor.agent_approval
    own_level = config.user.table.get("supervisor", {}).get("agent_approval", "auto").lower()
    if levels.index(level) > levels.index(own_level):
        found["supervisor.agent_approval"] = level
    return found
