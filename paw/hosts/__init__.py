"""The line between deciding about agents and touching them. All that needs a pane or a worktree is a host's job."""
