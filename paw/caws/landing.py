"""Closes an agent's spec as part of landing its branch.

    tree = closed_tree(project, agent, merged_tree)    # gate this tree, and commit it
    with making_way(project, agents, target, commit):
        ...                                            # fast-forward the target to the commit
    record_merge(project, agent, target, commit)

The main checkout's copy of a bound spec is modified or untracked, which would stop the fast-forward.
git leaves a file alone, however, when the index already holds what the new commit has. So only the index
is prepared, the file is closed in place afterwards, and no step can lose an edit to it.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from paw.caws import authority, formats, yamltext
from paw.caws.formats import Spec
from paw.caws.store import Store
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import Git


def closed_tree(project: Project, agent: Agent, tree: str) -> str:
    """Return the tree with the main checkout's copy of the agent's spec in it, closed. No checkout is touched.

    The same input gives the same tree. It is unchanged if there is no active spec, or git ignores the file.
    """
    store = Store(project)
    spec = _active_spec(store, agent)
    if not spec or project.git.ask("check-ignore", "--", spec.file):
        return tree
    blob = store.blob(_closed_text(store, spec, agent), f"--path={spec.file}")
    with tempfile.TemporaryDirectory(prefix="paw-index-") as folder:
        git = project.git.with_env({"GIT_INDEX_FILE": f"{folder}/index"})
        git("read-tree", "--end-of-options", tree)
        _stage(git, [f"100644 {blob} 0\t{spec.file}"])
        return git("write-tree")


@contextmanager
def making_way(project: Project, agents: Sequence[Agent], target: str, commit: str) -> Iterator[None]:
    """Prepare the index for the fast-forward of the branch `target` to `commit`. If that raises, the index is put back.

    Inside it, the main checkout shows these specs as changed: `spec_files` names them.
    """
    git = project.git
    paths = spec_files(project, agents)
    if not paths or git.current_branch() != target:
        yield
        return
    before = git.names("--literal-pathspecs", "ls-files", "-sz", "--", *paths)
    _stage(git, git.names("--literal-pathspecs", "ls-tree", "-z", commit, "--", *paths))
    try:
        yield
    except BaseException:
        no_object = "0" * len(commit)
        removals = [f"0 {no_object}\t{path}" for path in paths]
        _stage(git, removals + before)
        raise


def spec_files(project: Project, agents: Sequence[Agent]) -> list[str]:
    """List the files that landing these agents closes. Uncommitted changes to them are no obstacle to it."""
    store = Store(project)
    specs = [_active_spec(store, agent) for agent in agents]
    return [spec.file for spec in specs if spec]


def record_merge(project: Project, agent: Agent, target: str, commit: str) -> None:
    """Close the spec in the main checkout once the target has moved, unbind it and log both. Repeatable."""
    store = Store(project)
    if not authority.spec_id_at(store, agent.worktree):
        return
    with store.changing() as draft:
        entries = store.registry()
        name, entry = authority.entry_at(store, entries, agent.worktree)
        spec = _active_spec(store, agent)
        sha = commit[:40]  # the longest that CAWS reads
        spec_id = entry.pop("specId", spec and spec.id)
        if not spec_id:
            return
        draft.register(entries)
        if spec:
            draft.put(spec.file, _closed_text(store, spec, agent), formats.spec_from)
            draft.record("spec_closed", spec_id, **_closure(agent), merge_commit=sha, prior_worktree=name)
        draft.record(
            "worktree_merged",
            spec_id,
            worktree_name=name or agent.id,
            merge_commit=sha,
            base_branch=target,
            auto_closed_spec=bool(spec),
        )
    if spec:  # or git would take the file for modified until something else refreshed the index
        project.git.run("update-index", "-q", "--refresh")


def _active_spec(store: Store, agent: Agent) -> Spec | None:
    """Return the agent's spec, if it has one that is active."""
    spec_id = authority.spec_id_at(store, agent.worktree)
    if not spec_id:
        return None
    spec = store.spec(spec_id, archived=True)
    if spec.lifecycle_state != "active":
        return None
    return spec


def _closure(agent: Agent) -> dict[str, str]:
    return {"closure_notes": f"Landed from {agent.branch}", "resolution": "completed"}


def _closed_text(store: Store, spec: Spec, agent: Agent) -> str:
    closing = {"worktree": None, "lifecycle_state": "closed", **_closure(agent)}
    return yamltext.edited(store.text(spec.file), closing)


def _stage(git: Git, entries: Sequence[str]) -> None:
    git("update-index", "-z", "--index-info", input="".join(f"{entry}\0" for entry in entries))
