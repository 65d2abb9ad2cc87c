"""The person's review of an agent's commits: what to read, the comments on it, and the verdict."""
