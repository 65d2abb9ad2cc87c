"""The broker's resident loops. Each is a module here with a `run(project)`, which gets a thread of its own.

A loop that returns has nothing to do in this session. One that raises is logged and started again.
"""

# By name, since each is imported in its own thread: the broker answers requests meanwhile.
LOOPS = (
    "ahead",
    "attention",
    "delivery",
    "helpers",
    "housekeeping",
    "learnings",
    "links",
    "migrations",
    "pull_requests",
    "radar",
    "reloads",
    "servers",
    "spooled",
    "team",
    "triggers",
)
# These work beside the worktrees, and so are all that a host runs for its hub.
ON_A_HOST = ("attention", "delivery", "helpers", "housekeeping", "migrations", "radar", "reloads", "servers", "spooled")
