"""Working with a team: pushing branches, opening their pull requests, and keeping up with the remote."""
