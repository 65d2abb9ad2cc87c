"""git-paw: many AI coding CLIs at once, each in its own worktree, landed tested."""

__version__ = "1.3.0"
