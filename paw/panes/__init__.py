"""The session's tmux panes: which there are, opening and closing them, and their layout."""
