import http.server
import shutil
import threading

import pytest

from paw.caws import setup
from paw.doctor import leftovers, report
from tests.caws.examples import SPEC
from tests.world import wait_for

CONFIG = ".git-paw/config.toml"


def amiss(*groups):
    """What does not pass, by name."""
    found = [check for check in report.checks() if check.status != "ok" and check.group in groups]
    assert all(check.remedy for check in found)
    return {check.name: (check.status, check.detail) for check in found}


def statuses(*groups):
    return {name: status for name, (status, _) in amiss(*groups).items()}


def every_byte(world):
    return {path: path.is_file() and path.read_bytes() for path in world.base.rglob("*")}


def test_warnings_do_not_fail_it_and_each_has_a_remedy(world):
    document = world.json("doctor")
    assert document["status"] == "warn"
    assert {frozenset(check) for check in document["checks"]} == {
        frozenset(("group", "name", "status", "detail", "remedy"))
    }
    text = world.paw("doctor").stdout
    assert text.count("⚠") == text.count("↳") > 0 and "✓ tmux" in text and "Governance" not in text


def test_outside_a_repository(world):
    document = world.json("doctor", cwd=world.home, code=1)
    assert {check["group"] for check in document["checks"]} == {"Environment", "CLIs"}
    assert [check["name"] for check in document["checks"] if check["status"] == "fail"] == ["git repository"]


def test_old_and_missing_programs(world, project, monkeypatch):
    world.program("git", f'case $1 in --version) echo git version 2.38.1 ;; *) exec {shutil.which("git")} "$@" ;; esac')
    world.program("tmux", "echo tmux master")
    monkeypatch.setenv("PATH", str(world.bin))
    assert statuses("Environment") == {"git": "fail", "tmux": "warn", "curl": "fail"}
    for name in ("git", "tmux", "dummy"):
        (world.bin / name).unlink()
    assert statuses("Environment") == dict.fromkeys(("git", "tmux", "curl", "git repository"), "fail")
    assert {"detected CLIs", "default_cli"} <= set(amiss("CLIs"))


def test_config(world, project):
    world.write({CONFIG: "mouse = maybe\n"})
    assert statuses("Config", "Broker", "Hygiene") == {"config.toml": "fail", ".gitignore": "warn"}
    world.commit({CONFIG: 'mose = true\n[supervisor]\ntest_command = "touch ran"\n[specs]\ntype = "markdown"\n'})
    world.write({"specs/a.md": "---\npaw_status: soon\n---\nText\n"})
    found = amiss("Config", "Spec system")
    assert "mose" in found["unknown fields"][1] and "supervisor.test_command" in found["consent"][1]
    assert "specs/a.md" in found["spec system"][1] and not (world.repo / "ran").exists()


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("no-such-tool -q", "fail"),
        ("CI=1 no-such-tool", "fail"),
        ("./gone.sh", "fail"),
        ("echo 'open", "fail"),
        ("CI=1 git status", None),
        ("cd src && make", None),
        ("(cd src; make)", None),
        ("$HOME/bin/tool", None),
        ("PATH=.venv/bin:$PATH pytest", None),
    ],
)
def test_gate_commands(world, project, command, status):
    world.write({CONFIG: f'[supervisor]\ntest_command = "{command}"\n'})
    assert statuses("Supervisor").get("test_command") == status


def test_scripts_and_their_grants(world, project):
    world.paw("init")
    assert not amiss("Config", "Bundled scripts", "Hygiene")
    scripts = world.repo / ".git-paw/scripts"
    (scripts / "sweep.sh").unlink()
    (scripts / "docs-fetch.sh").chmod(0o644)
    (scripts / "broker.sh").write_text("#!/bin/sh\n")
    world.write({".claude/settings.json": '{"permissions": {"allow": ["Bash(.git-paw/scripts/broker.sh *)"]}}'})
    assert statuses("Bundled scripts") == {"sweep.sh": "fail", "docs-fetch.sh": "fail", "broker.sh": "warn"}
    assert "granted scripts" in amiss("CLIs")


def test_a_port_that_another_program_holds(world, project):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        world.write({CONFIG: f"[broker]\nport = {server.server_port}\n"})
        assert "another program" in amiss("Broker")["broker"][1]
    assert not amiss("Broker")


def test_a_sandbox_that_cannot_be_enforced(world, project):
    for program in ("bwrap", "sandbox-exec"):
        world.program(program, "echo not permitted >&2; exit 1")
    world.write({CONFIG: "[sandbox]\nenabled = true\n"})
    assert statuses("Sandbox") == {"sandbox": "fail"}


def test_a_damaged_database(world, project):
    project.folder.mkdir(parents=True)
    project.db.path.write_text("not a database" * 100)
    assert statuses("Hygiene")["session database"] == "fail"


@pytest.mark.slow
def test_what_sessions_leave_behind_is_found_and_not_a_byte_changes(world, project, monkeypatch):
    kept, nested, gone = world.start("kept", "nested", "gone")
    world.git("init", "-q", nested / "vendor")
    world.paw("remove", "--keep-worktree", "kept")
    world.paw("remove", "--force", "nested")
    world.wait_for_deletions()
    wait_for(lambda: not amiss("Broker"))
    assert any(check.detail.startswith("running at") for check in report.checks())
    shutil.rmtree(gone)
    world.close()  # as a crash would, which leaves the database's log unmerged
    setup.initialise(project)
    world.write({".caws/specs/AUTH-1.yaml": SPEC, ".caws/specs/BAD-1.yaml": "id: [", ".git/.paw-trash-1/a": ""})
    monkeypatch.setattr(leftovers, "TRASH_SECONDS", -1)

    before = every_byte(world)
    document = world.json("doc", "--disk", "--live", code=1)
    assert document["disk_measured"]
    assert every_byte(world) == before
    checks = {(check["group"], check["name"]): check for check in document["checks"]}
    assert checks["Live smoke", "session lifecycle"]["status"] == "ok"
    assert "BAD-1" in checks["Governance", "doctor.spec.malformed_loaded"]["detail"]
    assert checks["Disk", "database"]["detail"] != "0.0 MiB"
    assert "vendor" in checks["Disk", "kept from nested"]["detail"]
    found = amiss("Hygiene")
    assert set(found) == {
        "session state",
        "gone",
        "worktree registrations",
        "orphaned worktree",
        "trash",
    }
    assert str(kept) in found["orphaned worktree"][1]

    world.paw("status")  # which merges the log
    before = every_byte(world)
    assert world.json("doctor", "--disk", code=1)["status"] == "fail"
    assert every_byte(world) == before
