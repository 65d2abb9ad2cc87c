"""From branches to their base: the conflict radar, gates and the merge queue."""
