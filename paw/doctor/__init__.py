"""Finding out whether git-paw works here, and showing that it does."""
