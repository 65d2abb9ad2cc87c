"""Specs, waivers and the policy as files: their life, their faults, and what `status` and `doctor` say."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paw.caws import formats, lifecycle, report, setup, waivers, yamltext
from paw.caws.schema import Malformed, Missing
from paw.caws.store import Store
from paw.errors import PawError
from tests.caws.examples import SPEC, SPEC_FILE, contents, logged, waive

SAVED_AS = [SPEC, "\ufeff" + SPEC.replace("\n", "\r\n"), "---\n\n" + SPEC.rstrip()]


@pytest.mark.parametrize("text", SAVED_AS, ids=["plain", "windows", "marked"])
def test_an_edit_and_its_undoing_restore_every_byte(text):
    bound = yamltext.edited(text, {"worktree": "123"})
    assert yamltext.parse(bound, "spec") == yamltext.parse(SPEC, "spec") | {"worktree": "123"}
    assert yamltext.edited(bound, {"worktree": None}) == text


@settings(max_examples=25)
@given(st.text(), st.sampled_from(["title", "closure_notes"]))
def test_any_text_is_stored_as_it_is(value, key):
    wanted = yamltext.parse(SPEC, "spec") | {key: value}
    assert yamltext.parse(yamltext.edited(SPEC, {key: value}), "spec") == wanted


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("mode:", "Mode:", r"Mode is not a known key \(write it as mode\)"),
        ("risk_tier: 3", "risk_tier: '3'", "risk_tier must be one of 1, 2, 3"),
        ("risk_tier: 3", "risk_tier: 1", "needs a contract.*; risk tier 1 needs observability"),
        (": active", ": closed", "resolution must be set"),
        ("src/auth/keys", "src", "scope.out 'src' hides 'src/auth'"),
        ("src/auth/keys", "a/*", r"scope.out\[1\] must be a file or folder"),
        ("contracts: []", "id: AUTH-2", "spec:19 is not valid YAML"),
        ("[]", "&a [*a]", "not valid YAML"),
        ("[]", "\n" + "- " * 3000, "not valid YAML"),
        ("[]", "[&a0 [x], " + "".join(f"&a{n + 1} [*a{n}, *a{n}], " for n in range(40)) + "]", "too many values"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_spec_is_refused_with_its_cause(old, new, why):
    with pytest.raises(Malformed, match=why):
        formats.spec_from(yamltext.parse(SPEC.replace(old, new), "spec"), "spec")


def test_a_spec_s_life(world, governed):
    head = world.git("rev-parse", "HEAD")
    strict = ["--contract=pay:api", "--observability=logs", "--rollback=revert", "--security=TLS"]
    strict += ["--acceptance=given a cart; when paid; then a receipt", "--scope-in=pay", "--draft"]
    world.paw("specs", "create", "PAY-1", "--title=Pay: it's 'new'", "--mode=feature", "--risk-tier=1", *strict)
    assert world.json("specs", "show", "PAY-1")["spec"]["acceptance"][0]["when"] == "paid"
    lifecycle.retire_draft(governed, "PAY-1")
    world.git("gc", "-q", "--prune=now")
    lifecycle.restore(governed, "PAY-1")
    lifecycle.activate(governed, "PAY-1")
    world.paw("specs", "close", "PAY-1", "--reason", "two\nlines", "--superseded-by", "AUTH-1")
    assert "closure_notes" not in lifecycle.reopen(governed, "PAY-1").data
    with pytest.raises(PawError, match="it is active, not closed"):
        lifecycle.archive(governed, "PAY-1")
    lifecycle.close(governed, "PAY-1")
    lifecycle.archive(governed, "PAY-1")
    assert [spec["id"] for spec in world.json("specs", "list")["specs"]] == ["AUTH-1"]
    with pytest.raises(PawError, match="exists already"):
        lifecycle.create(governed, lifecycle.NewSpec("PAY-1", "Again", "fix", 3))
    assert lifecycle.restore(governed, "PAY-1", "active").title == "Pay: it's 'new'"
    steps = "created retired restored activated closed reopened closed archived restored"
    assert logged(governed) == [f"spec_{step}" for step in steps.split()]
    assert world.git("rev-parse", "HEAD") == head


def test_amending_keeps_comments(world, governed):
    world.paw("specs", "amend-scope", "AUTH-1", "--add=*.md", "--remove-out=src/auth/keys", "--add-support=x")
    spec, text = Store(governed).spec("AUTH-1"), (world.repo / SPEC_FILE).read_text()
    assert spec.data["scope"] == {"in": ["src/auth", "tests/**/test_*.py", "*.md"], "out": [], "support": ["x"]}
    assert text.count("#") == SPEC.count("#")


def test_a_change_that_cannot_be_logged_is_not_made(world, governed):
    world.write({".caws/events.jsonl": "not\nevents\n"})
    with pytest.raises(PawError, match="are not events"):
        lifecycle.close(governed, "AUTH-1")
    assert world.git("status", "--porcelain") == ""


def test_waivers_leave_a_trace(world, governed):
    create = ["waiver", "create", "WV-1", "--title=Big import", "--reason=Agreed", "--approved-by=lead"]
    assert "must be one of" in world.paw(*create, "--gate=nope", "--expires-at=2999-01-01T00:00:00Z", code=1).stderr
    assert "has passed" in world.paw(*create, "--gate=god_object", "--expires-at=2001-01-01T00:00:00Z", code=1).stderr
    waive(governed, "god_object")
    with pytest.raises(PawError, match="exists already"):
        waive(governed, "budget_limit")
    assert "god_object" in world.paw("waiver", "list").stdout
    world.paw("waiver", "revoke", "WV-1", "--reason=done")
    assert "done" in world.paw("waiver", "show", "WV-1").stdout
    assert report.waivers(governed)["waivers"] == []
    with pytest.raises(PawError, match="revoked already"):
        waivers.revoke(governed, "WV-1")
    assert logged(governed) == ["spec_updated", "waiver_revoked"]


def test_missing_and_malformed_are_told_apart(world, governed):
    def rules():
        return [finding.rule.removeprefix("doctor.") for finding in report.findings(governed)]

    store, names = Store(governed), [".caws/policy.yaml", ".caws/worktrees.json", SPEC_FILE]
    assert rules() == []
    world.write(dict.fromkeys([*names, ".caws/waivers/WV-1.yaml"], "[]"))
    assert rules() == [f"{kind}.malformed_loaded" for kind in ("spec", "waiver", "policy", "registry")]
    assert report.status(governed).policy == "malformed"
    with pytest.raises(Malformed):
        store.spec("AUTH-1")
    for name in [*names, ".caws/waivers/WV-1.yaml"]:
        (world.repo / name).unlink()
    assert rules() == ["policy.missing", "init.worktrees_registry_missing"]
    assert report.status(governed).policy == "missing"
    with pytest.raises(Missing):
        store.spec("AUTH-1")


def test_status_and_doctor_change_no_byte(world, governed, agent):
    world.write({".caws/specs/copy.yml": SPEC})
    with open(world.repo / ".caws/events.jsonl", "a") as log:
        log.write('{"torn')
    before = contents(world.base)
    text = "\n".join(report.status_lines(report.status(governed)))
    assert contents(world.base) == before
    before = contents(world.repo)
    assert len(report.findings(governed)) == 2
    assert contents(world.repo) == before
    assert "spec-AUTH-1: AUTH-1, claimed by paw-spec-auth-1" in text
    assert "chain broken" in text and "copy.yml repeats the id AUTH-1" in text


def test_init_refuses_and_writes_nothing(world, project):
    for name, why in [(".claude/settings.json", "cannot add a hook"), (setup.LEGACY, "old single-spec")]:
        world.write({name: "["})
        before = contents(world.repo)
        with pytest.raises(PawError, match=why):
            setup.initialise(project, "claude-code")
        assert contents(world.repo) == before


def test_nothing_is_written_through_a_link_out_of_the_repository(world, governed):
    (world.repo / ".caws/events.jsonl").symlink_to(world.home / "victim")
    with pytest.raises(PawError, match="leads outside"):
        lifecycle.close(governed, "AUTH-1")
    assert not (world.home / "victim").exists()
