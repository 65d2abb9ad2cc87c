"""One file for each command, with `configure(parser)` and `run(args)`."""
