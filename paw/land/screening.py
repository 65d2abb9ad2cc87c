"""What is asked of each branch by itself, before any gate runs on it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from paw.branches import markers
from paw.branches.fresh_clone import Conflict, FreshClone, is_unsafe_path
from paw.gates import gates
from paw.land import commit_hooks, links, merge, named_checkouts, rejections, sensitive, submodule_commits
from paw.land.candidates import Skipped
from paw.land.gate_files import GateFiles
from paw.land.merge import Step, Work
from paw.land.regenerate import Regenerator
from paw.land.rejections import Rejection
from paw.review import verdicts as reviews
from paw.system import trees
from paw.system.text import listed


class Rules(NamedTuple):
    dry_run: bool = False  # run no hook and no other command, and log no verdict
    no_verify: bool = False  # leave skipped commit hooks skipped
    unattended: bool = False  # a sensitive edit waits for the person
    no_gates: bool = False  # the gate commands will not run, so it does not matter what they would test
    require_review: bool = False  # only a commit that the person has approved may go on
    ahead: bool = False  # nobody has asked, so log no verdict


class Screen:
    """Screens branches for one target, and collects what the person should hear about them."""

    def __init__(self, clone: FreshClone, runner: gates.Runner, target: str, head: str, rules: Rules) -> None:
        self.clone = clone
        self.runner = runner
        self.target = target
        self.head = head
        self.rules = rules
        self.edits: dict[str, list[sensitive.Edit]] = {}  # by branch
        self.notes: dict[str, list[str]] = {}  # by branch
        self._project = clone.project
        self._regenerator = Regenerator(runner)
        self._judged: set[str] = set()
        self._hook_results: dict[str, Rejection | Skipped | None] = {}

    def screened(
        self, before: Sequence[Step], work: Work, flaky: list[gates.Failure]
    ) -> Step | Conflict | Rejection | Skipped:
        """Merge the work on top of these steps, or return why it may not go on to the gates."""
        step = merge.draft(self.clone, self.head, before, work)
        if isinstance(step, Conflict):
            return step
        objection = self.objection(step, flaky)  # first, since a command runs the branch's code
        if objection or not step.regenerated:
            return objection or step
        if self.rules.dry_run:
            self.notes[work.branch].append(f"its conflict in {listed(step.regenerated)} is left to [land.regenerate]")
            return step

        step = merge.step(self.clone, self.head, before, work, self._regenerator.settle)
        if isinstance(step, Conflict):
            return step
        return self.objection(step, flaky) or step

    def objection(self, step: Step, flaky: list[gates.Failure]) -> Rejection | Skipped | None:
        """Return why the step may not go on to the gates, if there is a reason."""
        work = step.work
        changes = self.clone.changes(step.onto, step.merged)
        self.clone.note_changes(step.onto, step.merged, changes)
        if step.tree == step.merged:
            self.clone.note_changes(step.onto, step.commit, changes)
        self.edits[work.branch] = self._finder.edits(work.branch, changes)
        self.notes[work.branch] = []
        if work.history.dropped:
            self.notes[work.branch].append(f"it is merged without {merge.dropped_in_words(self._project, work)}")
        if self.rules.require_review and not reviews.is_approved(self._project, work.agent, work.tip):
            detail = f"{work.tip[:7]} is not approved, as require_review asks: git paw review {work.agent.argument}"
            return Skipped(work.branch, detail, held=True, reason="review")
        read_lines = self._has_suspect_lines(step)
        rejection = self._by_content(step, changes, read_lines) or self._by_policy(step)
        if rejection:
            return rejection
        objection = self._by_named_checkouts(step, read_lines)
        if objection:
            return objection
        if self.rules.unattended and self.edits[work.branch]:
            what = listed([edit.text for edit in self.edits[work.branch]])
            detail = f"it {what}; review that, then land it yourself: git paw land {work.branch}"
            return Skipped(work.branch, detail, held=True, reason="review")
        if work.branch not in self._hook_results:
            self._hook_results[work.branch] = self._by_hooks(work, flaky)
        return self._hook_results[work.branch]

    @cached_property
    def _commands(self) -> dict[str, str]:
        """The gates' commands, by key. These are only read, so they count even in a run that has no gates."""
        settings = self._project.config.supervisor._asdict()
        return {key: value for key, value in settings.items() if key.endswith("_command") and value}

    @cached_property
    def _gate_files(self) -> GateFiles:
        return self._gate_files_of(self.head)

    @cached_property
    def _finder(self) -> sensitive.Finder:
        return sensitive.Finder(self._project, self._gate_files)

    @cached_property
    def _mention_finder(self) -> named_checkouts.Finder:
        keys = [f"{name}_command" for name in gates.TAGS]
        commands = {key: command for key, command in self._commands.items() if key in keys}
        return named_checkouts.Finder(self._project, commands)

    @cached_property
    def _target_mentions(self) -> list[named_checkouts.Mention]:
        return self._mention_finder.in_gates(self._gate_files)

    def _gate_files_of(self, tree: str) -> GateFiles:
        return GateFiles(trees.as_stored(self._project.git), tree, self._commands.values())

    def _has_suspect_lines(self, step: Step) -> bool:
        """Say whether any changed line could be a conflict marker or name a checkout. In most branches none could."""
        pattern = f"{markers.SUSPECT_LINE}|{self._mention_finder.suspect_line}"
        options = ("-M", "--text", "--no-textconv", f"-G{pattern}")
        return bool(trees.changes(self.clone.git, step.onto, step.merged, *options))

    def _by_named_checkouts(self, step: Step, read_lines: bool) -> Rejection | Skipped | None:
        """Object if the gates would test another checkout. That is the branch's fault only if it wrote the path."""
        if self.rules.no_gates:
            return None
        work = step.work
        mentions = self._mention_finder.in_code(step.onto, step.merged) if read_lines else []
        edits_gate = any(edit.kind == "gate" for edit in self.edits[work.branch])
        if edits_gate or self._target_mentions:
            mentions += self._mention_finder.in_gates(self._gate_files_of(step.merged))
        for mention in mentions:
            if mention not in self._target_mentions:
                return rejections.for_named_checkout(work, mention.text)
        if not mentions:
            return None
        detail = f"the gates would not test it: {mentions[0].text}\nTo mend that, {mentions[0].remedy}"
        return Skipped(work.branch, detail, held=True, reason="target")

    def _by_content(self, step: Step, changes: list[trees.Change], read_lines: bool) -> Rejection | None:
        """Reject what would be broken in any other clone, whatever the gates say here."""
        work = step.work
        git = self.clone.git
        unsafe = [new.path for _, new in changes if is_unsafe_path(new.path)]
        if unsafe:
            return rejections.for_unsafe_paths(work, unsafe)
        self.clone.use_attributes_of(step.merged)
        marked = markers.added(git, step.onto, step.merged) if read_lines else []
        if marked:
            return rejections.for_markers(work, marked)
        leading_out = links.newly_leading_out(trees.as_stored(self._project.git), step.onto, step.merged, changes)
        if leading_out:
            return rejections.for_links(work, leading_out)
        unpublished = submodule_commits.unpublished(self._project, step.merged, changes)
        if unpublished:
            return rejections.for_submodules(work, unpublished)
        return None

    def _by_policy(self, step: Step) -> Rejection | None:
        """Run the policy gates, where there is governance. Only a branch's first verdict is logged."""
        if not self._project.governed:
            return None
        from paw.caws import verdicts

        work = step.work
        record = not (self.rules.dry_run or self.rules.ahead) and work.branch not in self._judged
        self._judged.add(work.branch)
        change = trees.commit(self.clone.git, step.merged, [step.onto])
        verdict = verdicts.judge(self._project, work.agent, step.onto, change, record)
        if verdict.blocked:
            return rejections.for_policy(work, verdict.text)
        if verdict.text:
            self.notes[work.branch].append(verdict.text)
        return None

    def _by_hooks(self, work: Work, flaky: list[gates.Failure]) -> Rejection | Skipped | None:
        if self.rules.dry_run or self.rules.no_verify or not commit_hooks.are_due(self._project, work):
            return None
        alone = merge.step(self.clone, self.head, [], work, self._regenerator.settle)
        if isinstance(alone, Conflict):
            return rejections.for_conflict(work, self.target, alone)
        own, shared = commit_hooks.run(self._project, self.runner, alone, flaky)
        if shared:
            detail = (
                f"its commits skipped a hook that cannot pass on {self.target} either; mend that, or pass --no-verify\n"
                f"{rejections.failure_text(shared)}"
            )
            return Skipped(work.branch, detail, held=True, reason="target")
        if own and own.gate.name == commit_hooks.GATE_NAME:
            return rejections.for_hook(work, own)
        if own:
            return rejections.for_failure(work, self.target, own)
        return None
