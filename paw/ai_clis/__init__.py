"""What git-paw knows about each AI CLI."""
