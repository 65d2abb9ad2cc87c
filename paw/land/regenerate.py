"""Settles conflicts in generated files, such as lock files, by running the commands of `[land.regenerate]`.

Such a command runs the agents' code, so it runs where the gates do and within the same limits.
"""

from collections.abc import Mapping
from functools import partial

from paw.branches import regenerated
from paw.branches.fresh_clone import Conflict
from paw.branches.merge_results import Clash, Merge
from paw.branches.regenerated import Job
from paw.gates import gates
from paw.system import trees
from paw.system.text import listed, one_line


class _Unsettled(Exception):
    def __init__(self, why: str, log: str | None = None) -> None:
        self.why = why
        self.log = log


class Regenerator:
    """Runs each job once. A result is remembered for every process, but only this object skips a failed job."""

    def __init__(self, runner: gates.Runner) -> None:
        self._runner = runner
        self._project = runner.project
        self._git = trees.as_stored(runner.project.git)
        self._failures: dict[str, _Unsettled] = {}  # by the job's `repr`

    def settle(self, ours: str, merge: Merge) -> str | Conflict:
        """Return the tree of a merge into the commit `ours`, with its conflicted files written anew."""
        try:
            tree = regenerated.settle(self._project, merge, partial(self._run_once, ours))
        except _Unsettled as unsettled:
            regenerated.note_outcome(self._project, merge, is_settled=False)
            files = [clash.path for clash in merge.clashes]
            return Conflict(files, merge, unsettled.why, unsettled.log)
        assert tree
        regenerated.note_outcome(self._project, merge, is_settled=True)
        return tree

    def _run_once(self, ours: str, job: Job) -> Mapping[str, str]:
        key = repr(job)
        if key in self._failures:
            raise self._failures[key]
        try:
            return self._run(ours, job)
        except _Unsettled as unsettled:
            self._failures[key] = unsettled
            raise

    def _run(self, ours: str, job: Job) -> Mapping[str, str]:
        commit = trees.commit(self._git, job.tree, [ours], "Trial merge")
        gate = gates.Gate("regenerate", job.command)
        result = self._runner.regenerate(listed(job.files), ours, commit, gate, job.files)
        if isinstance(result, gates.Failure):
            why = f"`{one_line(result.gate.command)}` {result.how}:\n{result.output}"
            raise _Unsettled(why.rstrip(":\n"), result.log)

        command = f"`{one_line(job.command)}`"
        for clash in job.clashes:
            name = clash.path
            if name not in result:
                raise _Unsettled(f"{command} left no file at {name}")
            if result[name] == self._git("rev-parse", f"{job.tree}:{name}"):
                raise _Unsettled(f"{command} brings back nothing of what the branch changed in {name}")
            lost = self._lines_undone(clash, result[name])
            if lost:
                raise _Unsettled(f"{command} undoes what the branch changed in {name}, such as: {one_line(lost[0])}")
        return result

    def _lines_undone(self, clash: Clash, made: str) -> list[str]:
        """List the branch's lines that have given way to the old ones or the target's, as a raised version may.

        A line that is only gone proves nothing, since the command may have written it in another way.
        """
        ancestor, target, branch = clash.blobs
        if not ancestor:
            return []
        old_lines = self._lines(ancestor)
        branch_lines = self._lines(branch)
        made_lines = self._lines(made)
        lost = branch_lines - old_lines - made_lines
        dropped = old_lines - branch_lines

        by_branch = self._replacements(ancestor, branch)
        by_target = self._replacements(ancestor, target)
        overruled: set[str] = set()
        rewritten: set[str] = set()  # such as a digest of the manifests, which differs in every version
        for line in (dropped - made_lines) & by_branch.keys() & by_target.keys():
            targets_lines = by_target[line] - old_lines
            if targets_lines and targets_lines <= made_lines:
                overruled |= by_branch[line]
            else:
                rewritten |= by_branch[line]
        if dropped & made_lines:
            return sorted((lost - rewritten) | (lost & overruled))
        return sorted(lost & overruled)

    def _lines(self, blob: str) -> set[str]:
        return {_bare(line) for line in self._git("cat-file", "blob", blob).split("\n")}

    def _replacements(self, old: str, new: str) -> dict[str, set[str]]:
        """Map each line that was changed or deleted in the blob `old` to the lines that `new` has in its place."""
        options = ("--unified=0", "--inter-hunk-context=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
        _header, *hunks = self._git("diff", *options, old, new).split("\n@@ ")
        found = {}
        for hunk in hunks:
            _position, *lines = hunk.split("\n")
            added = {_bare(line[1:]) for line in lines if line.startswith("+")}
            for line in lines:
                if line.startswith("-"):
                    found[_bare(line[1:])] = added
        return found


def _bare(line: str) -> str:
    """Return a line without the indentation and comma that depend on its neighbours."""
    return line.strip().rstrip(",")
