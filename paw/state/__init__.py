"""What git-paw remembers about a repository: one SQLite database and the folder around it."""
