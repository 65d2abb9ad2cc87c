"""The screen on which the person reads an agent's commits and comments on them."""
