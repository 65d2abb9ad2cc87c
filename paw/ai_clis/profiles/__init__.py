"""One file for each CLI with a full profile, holding its `PROFILE`."""
