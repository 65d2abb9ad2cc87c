"""Testing ahead: running the gates in the background, so that their answer is there before anyone asks."""
