"""An agent's branch: committing to it, catching up with its base, and declaring it done."""
