"""The merge queue: which work may land, whose fault a failure is, and moving the target."""
