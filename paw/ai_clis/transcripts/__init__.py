"""Readers of the conversations that the AI CLIs keep, one module for each CLI. `readers.py` says what each can do."""
