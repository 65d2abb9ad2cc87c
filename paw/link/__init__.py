"""The link between the hub, where the person's repository is, and the git-paw that works for it on another host."""
