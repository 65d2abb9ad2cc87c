"""Everything that can be asked of git-paw: its arguments, who may ask, and its result.

The doors parse a request, call an operation here, and render what it returns. `operation.py` says what one is.
"""
