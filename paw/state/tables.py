"""Every table of records, with how long its records last. Removal and `purge` go by this list alone.

A table's shape is declared by the module that owns it, so that reading one imports no other.
"""

from typing import Literal, NamedTuple


class Space(NamedTuple):
    name: str  # as it is stored
    lifetime: Literal["agent", "session", "repository"]

    def of(self, part: str) -> "Space":
        """Return one of a family of tables that share this name as a prefix."""
        return self._replace(name=self.name + part)


# These are keyed by an agent's id, and its record goes when the agent does.
AGENTS = Space("agents", "agent")
AHEAD = Space("ahead", "agent")
AHEAD_RESULTS = Space("gate.ahead", "agent")
CARRIED = Space("carried", "agent")
COMPARED = Space("compared", "agent")
DEFERRED_SYNCS = Space("deferred_syncs", "agent")
DIRTY = Space("dirty", "agent")
DROPPED = Space("dropped", "agent")
GATE_RESULTS = Space("gate_results", "agent")
HOSTED = Space("hosted", "agent")
HOSTED_SHOTS = Space("hosted.shots", "agent")
HOSTED_FULLER_SHOTS = Space("hosted.fuller_shots", "agent")
HOSTED_TOKENS = Space("hosted.tokens", "agent")
INHERITED = Space("inherited", "agent")
INTENTS = Space("intents", "agent")
LEAVING = Space("leaving", "agent")
MCP_RESTARTS = Space("mcp.restarts", "agent")
MERGE_LOOKS = Space("merge_looks", "agent")
MIGRATIONS = Space("migrations", "agent")
OBSERVED = Space("observed", "agent")
OBSERVED_UNCOMMITTED = Space("observed.uncommitted", "agent")
PROPOSALS = Space("proposals", "agent")
PULL_REQUESTS = Space("pull_requests", "agent")
RADAR_REPORTED = Space("radar.reported", "agent")
REPLIES = Space("replies", "agent")
ROSTER = Space("roster", "agent")
SHOTS_WANTED = Space("shots_wanted", "agent")
STUCK = Space("stuck", "agent")
TASKS = Space("tasks", "agent")
TOLD_EARLY = Space("told_early", "agent")

# These go at `purge`.
AHEAD_STAGES = Space("gate.stages", "session")
BREAKS = Space("breaks", "session")
BROKER = Space("broker", "session")
COLLISIONS = Space("collisions", "session")
CONFLICT_ACKS = Space("conflict.acks", "session")
CONFLICT_NOTICES = Space("conflict.notices", "session")
DELIVERIES = Space("deliveries", "session")
DELIVERIES_OUTCOMES = Space("deliveries.outcomes", "session")
ESCALATIONS = Space("escalations", "session")
FETCHES = Space("fetches", "session")
GROUPS = Space("groups", "session")
GATE_CLAIMS = Space("gate.claims", "session")
GATE_FAILURES = Space("gate.failures", "session")
GATE_FLAKES = Space("gate.flakes", "session")
GATE_RUNS = Space("gate.runs", "session")
JAIL = Space("jail", "session")
JAIL_AUTHORS = Space("jail.authors", "session")
JAIL_RELEASED = Space("jail.released", "session")
LEARNINGS = Space("learnings", "session")
LEARNINGS_AGENTS = Space("learnings.agents", "session")
LEARNINGS_BY_ATTEMPTS = Space("learnings.by_attempts", "session")
LEARNINGS_SEEN = Space("learnings.seen", "session")
LEFT_BRANCHES = Space("left_branches", "session")
LINKS = Space("links", "session")
MACHINE = Space("machine", "session")
OUTBOX = Space("outbox", "session")
PASS_SALT = Space("pass-salt", "session")
PASSES = Space("passes", "session")
PR_WATCH = Space("pr_watch", "session")
PR_WATCH_TROUBLE = Space("pr_watch.trouble", "session")
QUESTIONS = Space("questions", "session")
RADAR_SLOW = Space("radar.slow", "session")
REGENERATED = Space("regenerated", "session")
REGENERATED_REFUSALS = Space("regenerated.refusals", "session")
REVIEWS = Space("reviews", "session")
SCENARIOS = Space("scenarios", "session")
SCENARIOS_MEMBERS = Space("scenarios.members", "session")
SESSION = Space("session", "session")
TOLD = Space("told", "session")
TOPICS = Space("topics", "session")
TRIGGERS_SPAWNED = Space("triggers.spawned", "session")
WATCHED = Space("watched", "session")
WAVE = Space("wave", "session")
POSITIONS = Space("positions\t", "session")
REVIEW_COMMENTS = Space("review.comments\t", "session")
REVIEW_VIEWED = Space("review.viewed\t", "session")
THREADS = Space("thread\t", "session")
TRIGGER_RUNS = Space("triggers.runs.", "session")

# These outlive every session.
BASES = Space("kept.bases", "repository")
CLONES = Space("kept.clones", "repository")
CONSENT = Space("kept.consent", "repository")
COPIED = Space("kept.copied", "repository")
HOSTS_WITH_GATES = Space("kept.hosts_with_gates", "repository")
LANDED_ITEMS = Space("kept.landed_items", "repository")
LANDINGS = Space("kept.landings", "repository")
MENTIONS = Space("kept.mentions", "repository")
NOTICES = Space("kept.notices", "repository")
REFUSED_COMMITS = Space("kept.refused_commits", "repository")
SCRATCH = Space("scratch", "repository")  # each goes with its worktree, which on a host outlasts the session
SKIPPED_HOOKS = Space("kept.skipped_hooks", "repository")
SQUASHES = Space("kept.squashes", "repository")
STORE = Space("kept.store", "repository")
STORE_BODIES = Space("kept.store.bodies", "repository")
TRIGGERS = Space("kept.triggers", "repository")
TRIGGERS_PAUSES = Space("kept.triggers.pauses", "repository")
UNSIGNED = Space("kept.unsigned", "repository")


def lasting(lifetime: str) -> list[str]:
    """List the names of the tables that have this lifetime."""
    return [value.name for value in globals().values() if isinstance(value, Space) and value.lifetime == lifetime]
