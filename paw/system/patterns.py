"""Globs for paths. As in .gitignore, one with no slash holds at any depth, and a folder stands for all in it."""

from collections.abc import Callable, Sequence
from functools import lru_cache


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Return a function that says whether a path matches any of the patterns."""
    if not patterns:
        return lambda _: False  # without loading the library
    return _compiled(tuple(patterns))


@lru_cache(256)
def _compiled(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from wcmatch import glob

    globs = []
    for pattern in patterns:
        stem = pattern.rstrip("/")
        if not stem:
            continue
        if "/" not in stem:
            stem = f"**/{stem}"
        from_root = stem.removeprefix("./").lstrip("/")
        globs += [from_root, f"{from_root}/**"]
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX
    return glob.compile(globs, flags=flags, limit=0).match
