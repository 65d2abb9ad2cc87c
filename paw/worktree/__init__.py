"""Makes worktrees, sets them up, and takes snapshots of them."""
