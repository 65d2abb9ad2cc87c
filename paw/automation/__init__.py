"""What runs without a person: the drive loop, stuck detection, learnings, scenarios and triggers."""
