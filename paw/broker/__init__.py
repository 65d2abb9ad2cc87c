"""The resident process of a session: its HTTP door, the helpers' verbs and the loops that it hosts."""
