"""One command takes six specs to a green target, with real Claude Code and Codex at their default approval levels."""

import re
import subprocess

import pytest

from tests.agents.steps import say, shell
from tests.agents.steps import write as edit
from tests.world import PAW

BROKER = ".git-paw/scripts/broker.sh"
FINISH = [shell(f'{BROKER} commit "Carry out the spec"'), shell(f"{BROKER} done"), say("Finished.")]
CHECK = "if grep -l BROKEN *.txt; then exit 1; fi; [ ! -e client.txt ] || [ -e server.txt ]"
CLIS = {"server": "claude", "client": "codex", "left": "claude", "right": "codex", "shaky": "codex", "docs": "claude"}


def script(world, model, extra=()):
    """Each agent finds its steps in its spec, which it reads first, and answers what comes back to it."""

    def spec(name, *steps, after=""):
        front = f"---\npaw_status: pending\npaw_cli: {CLIS[name]}\n{after and f'paw_after: {after}'}\n---"
        return {f"specs/{name}.md": f"{front}\n# {name}\n\n{' '.join(map(str, [*steps, *FINISH]))}\n"}

    def put(name, file, text):
        return edit(world.base / f"shop-spec-{name}" / file, text)

    def mend(request, name):
        """The steps that follow a rejection; how far it has got is read off the conversation."""
        at = max(at for at, message in enumerate(request.messages) if "cannot land" in message.text)
        if name == "shaky":
            steps = [put(name, "shaky.txt", "mended"), *FINISH]
        else:
            look = shell("cat README.md")
            steps = [shell(f"{BROKER} sync"), look, shell("echo 'left and right' > README.md"), *FINISH]
        calls = sum(message.role == "call" for message in request.messages[at:])
        return steps[min(calls, len(steps) - 1)]

    def reply(request):
        name = re.search(r"the whole of your spec \((\w+)\)", request.text)[1]
        if "cannot land" in request.text:
            return mend(request, name)
        return None if request.results else shell("cat .git-paw/AGENTS.local.md")

    model.script = reply
    world.commit(
        spec("server", put("server", "server.txt", "serves"))
        | spec("client", shell("cp server.txt client.txt"), after="server")
        | spec("left", shell("echo left > README.md"))
        | spec("right", shell("echo right > README.md"))
        | spec("shaky", put("shaky", "shaky.txt", "BROKEN"))
        | spec("docs", *extra, put("docs", "docs.txt", "explains"))
    )
    world.configure(f'[specs]\ntype = "markdown"\n[supervisor]\ntest_command = "{CHECK}"')
    world.paw("setup-cli", "claude", "--allowlist", "--yes")


def run_wave(world, model):
    """Beforehand the person has let Codex run git-paw's hooks, which it asks about once."""
    world.start("once", args=["--cli", "codex"])
    world.pane("once").accept_hooks()
    world.paw("purge", "--force")
    command = [*PAW, "start", "--unattended", "--land", "--from-all-specs"]
    with open(world.base / "wave.log", "w+") as log:
        process = subprocess.Popen(command, cwd=world.repo, env=world.env, stdout=log, stderr=log)
        try:
            process.wait(400)
        finally:
            log.seek(0)
            print(output := log.read())
    return process.returncode, output, (world.repo / ".git-paw/session-summary.md").read_text()


def on_main(world):
    names = world.git("ls-tree", "--name-only", "main").split()
    return {name: world.git("show", f"main:{name}") for name in names if name.endswith((".txt", ".md"))}


EXPECTED = {"README.md": "left and right", "server.txt": "serves", "client.txt": "serves", "shaky.txt": "mended"}


@pytest.mark.timeout(600)
def test_six_specs_land_on_a_green_target(world, model):
    script(world, model)
    code, output, summary = run_wave(world, model)
    assert code == 0 and "Unattended drive loop exited: completed" in output
    assert on_main(world) == EXPECTED | {"docs.txt": "explains"} and not world.git("status", "--porcelain")
    for commit in world.git("reflog", "--format=%H", "main").split():
        assert not world.git("grep", "-l", "BROKEN", commit, "--", "*.txt", code=1)
    assert len(world.git("branch", "--merged", "main", "spec/*").split("\n")) == 6
    rows = {row[0]: row for row in (line.strip("| ").split(" | ") for line in summary.split("\n")) if "spec/" in row[0]}
    assert [row[2:4] for row in rows.values()] == [["merged", "merged into main"]] * 6
    sent_back = {name: row[4] for name, row in rows.items() if row[4]}
    assert sent_back in ({"spec/shaky": "1", "spec/left": "1"}, {"spec/shaky": "1", "spec/right": "1"})
    for name in CLIS:  # its last words may still be on their way
        assert 0 < int(rows[f"spec/{name}"][5].replace(",", "")) <= sum(model.usage(f"your spec ({name})"))
    assert "## Escalations\n\nNone." in summary and world.json("approvals")["approvals"] == []


@pytest.mark.timeout(600)
def test_a_permission_prompt_is_escalated_and_the_rest_lands(world, model):
    outside = world.base / "outside"
    script(world, model, [shell(f"touch {outside}")])
    code, output, summary = run_wave(world, model)
    assert code == 1 and "Unattended drive loop exited: escalated-for-review" in output
    assert on_main(world) == EXPECTED and not outside.exists()
    assert world.pane("spec/docs").shows("Do you want to proceed")
    assert f"[prompt] spec/docs: permission: touch {outside}" in summary and "5 of 6 merged" in summary
    assert [(one["pattern"], one["count"]) for one in world.json("approvals")["approvals"]] == [(f"touch {outside}", 1)]
    assert [one["branch"] for one in world.json("approvals", "--pending")["pending"]] == ["spec/docs"]
    world.pane("spec/docs").approve()
    assert world.json("start", "--unattended", "--land", "--from-all-specs")["outcome"] == "completed"
    assert on_main(world)["docs.txt"] == "explains"
