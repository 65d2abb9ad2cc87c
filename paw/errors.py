"""The failures that reach a person as one message, without a traceback."""


class PawError(Exception):
    """Something could not be done. The message names the cause and the next step."""

    exit_code = 1


class UsageError(PawError):
    """The command was called wrongly, or the person cancelled it."""

    exit_code = 2


class Forbidden(PawError):
    """The caller is not allowed to do this."""


class Unreachable(PawError):
    """Another machine could not be reached, so what was asked of it may or may not have been done."""
