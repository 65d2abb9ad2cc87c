"""Planning a launch from 1,000 specs, in each format."""

import subprocess

from tests.bench import kit
from tests.caws.examples import SPEC
from tests.world import PAW

COUNT = 1000
PROSE = "".join(f"Requirement {number}: the shop SHALL keep what the customer has chosen.\n" for number in range(30))
STEPS = "".join(f"- [ ] T{number:03} Write part {number}\n" for number in range(1, 11))
# The files of one spec, whose number takes the place of NNNN.
FORMATS = {
    "markdown": {"specs/work-NNNN.md": f"---\npaw_status: pending\n---\n# Work NNNN\n\n{PROSE}\n{STEPS}"},
    "openspec": {
        "openspec/changes/work-NNNN/proposal.md": f"# Work NNNN\n\n{PROSE}",
        "openspec/changes/work-NNNN/specs/cart/spec.md": PROSE,
        "openspec/changes/work-NNNN/tasks.md": f"## 1. Build\n\n{STEPS}",
    },
    "speckit": {
        "specs/NNNN-work/spec.md": PROSE,
        "specs/NNNN-work/plan.md": PROSE,
        "specs/NNNN-work/tasks.md": f"## Phase 1: Build\n\n{STEPS}",
    },
    "superpowers": {"docs/superpowers/plans/work-NNNN.md": f"# Work NNNN\n\n{PROSE}\n### Task 1: Build\n\n{STEPS}"},
    "caws": {".caws/specs/WORK-NNNN.yaml": SPEC.replace("AUTH-1", "WORK-NNNN")},
}


def format_rows(world, name):
    if name == "caws":
        world.paw("init", "--governance")
    for number in (f"{number:04}" for number in range(1, COUNT + 1)):
        world.write(
            {path.replace("NNNN", number): text.replace("NNNN", number) for path, text in FORMATS[name].items()}
        )
    world.git("add", "-A")
    world.git("-c", "gc.auto=0", "commit", "-qm", "Add specs")
    argv = [*PAW, "start", "--dry-run", "--from-all-specs", "--specs-format", name, "--max-agents", "25"]
    argv += ["--cli", "dummy"]

    def plan():
        assert f"{COUNT:04}" in subprocess.check_output(argv, cwd=world.repo, env=world.env, text=True)

    work, first = f"start --dry-run, {COUNT:,} {name} specs", kit.timed(plan)
    if name == "caws":  # the only format whose parsed files are kept
        yield kit.limit(f"{work}, first run", first, 1, "s")
    yield kit.limit(work, kit.median(plan, runs=3), 1, "s")


def rows():
    for name in FORMATS:
        with kit.machine() as world:
            yield from format_rows(world, name)
