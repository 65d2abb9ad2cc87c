"""Messages: the log, the protocol, routing, and the queue of what agents have yet to be told."""
