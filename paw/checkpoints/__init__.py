"""Saves work before anything removes or rewrites it, and gives it back."""
