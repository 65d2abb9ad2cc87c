"""The names of `paw.branches.fresh_clone` that the merge queue uses."""

from paw.branches.fresh_clone import Conflict, FreshClone, opened

__all__ = ["Conflict", "FreshClone", "opened"]
