"""What a person is told of the agents: their state, output and tokens, and notifications."""
