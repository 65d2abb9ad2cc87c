"""Globs for paths. As in .gitignore, one with no slash holds at any depth, and a folder stands for all in it."""

from collections.abc import Callable, Sequence
from functools import lru_cache


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    return _compiled(tuple(patterns)) if patterns else lambda _: False


@lru_cache(256)
def _compiled(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from wcmatch import glob

    stems = [pattern.rstrip("/") for pattern in patterns if pattern.strip("/")]
    rooted = [stem.removeprefix("./").lstrip("/") if "/" in stem else f"**/{stem}" for stem in stems]
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX
    return glob.compile([*rooted, *(f"{stem}/**" for stem in rooted)], flags=flags, limit=0).match
