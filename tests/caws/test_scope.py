import pytest

from paw.caws import answers, formats, scope, setup, yamltext
from paw.caws.schema import Malformed
from tests.caws.examples import SPEC, SPEC_FILE, add_agent


@pytest.mark.parametrize(
    ("pattern", "admitted", "refused"),
    [
        ("src/api", "src/api src/api/a/.b", "src/apis/a src SRC/api/a"),
        ("./lib/", "lib lib/a", "x/lib"),
        ("*.md", "A.md .a.md", "docs/a.md A.MD"),
        ("pkg/**", "pkg pkg/.a/b", "pkgs/a"),
        ("**/*.snap", "a.snap a/.b/c.snap", "a.snap/x"),
        ("mods/*", "mods/a", "mods mods/a/b"),
        ("web/*.{js,css}", "web/a.js web/a.css", "web/a.ts"),
        ("n/{1..3}", "n/2", "n/4"),
        ("v/[!a]?", "v/b1", "v/a1 v/b"),
        ("e/!(no).js", "e/a.js", "e/no.js"),
        ("e/(a|b)/*", "e/a/x e/b/x", "e/c/x"),
        ("a**b", "axb", "a/x/b"),
        ("!docs/**", "src/a", "docs/a"),
        ("c++", "c++/a.cc", "cc/a"),
        ("libs/@org/ui", "libs/@org/ui/a", "libs/@org/x"),
        ("app/(group)", "app/(group)/a", "app/other/a"),
        ("app/[slug]/**", "app/[slug]/a/b", "app/other/a"),
    ],
)
def test_patterns(pattern, admitted, refused):
    paths = admitted.split() + refused.split()
    assert [path for path in paths if scope.matches(pattern, path)] == admitted.split()


def test_a_pattern_that_explodes_is_refused():
    with pytest.raises(Malformed, match="cannot be used"):
        scope.matches("{1..999}{1..999}", "a")


def test_the_first_rule_that_applies_decides():
    data = yamltext.parse(SPEC, "spec")
    data["scope"] |= {"out": ["src/auth/keys", "vendor", "NEWS"], "support": ["Makefile"]}
    rules = yamltext.parse(setup._default_policy(), "policy")
    rules |= {"non_governed_zones": ["vendor"], "root_passthrough": ["NEWS", "LICENSE"]}
    spec, policy = formats.spec_from(data, "spec"), formats.policy_from(rules, "policy")
    wanted = {
        "./": "invalid_path.empty",
        "/src/auth": "invalid_path.absolute",
        "src/auth/../a": "invalid_path.parent_traversal",
        "src\\auth": "invalid_path.backslash",
        "a\0": "invalid_path.nul",
        ".caws/policy.yaml": "admit.infra_exempt",
        "vendor/a": "admit.non_governed_zone",
        "NEWS": "reject.scope_out",
        "src/auth/keys/": "reject.scope_out",
        "LICENSE": "admit.root_passthrough",
        "LICENSE/a": "reject.scope_in_miss",
        "src//auth/./a": "admit.scope_in",
        "Makefile": "admit.scope_support",
        "README.md": "reject.root_not_allowed",
    }
    assert {path: scope.decide(path, spec, policy).rule.removeprefix("scope.") for path in wanted} == wanted


def test_check_and_show(world, agent):
    inside = {"cwd": agent.worktree / "src"}
    assert world.json("scope", "check", "src/auth/a.py", **inside)["boundSpecId"] == "AUTH-1"
    assert "outside the scope of AUTH-1" in world.paw("scope", "check", "src/cart.py", code=1, **inside).stdout
    assert world.json("scope", "show", "src/cart.py")["rule"] == "scope.no_authority.unbound"
    assert "no spec NO-1" in world.paw("scope", "check", "a", "--spec", "NO-1", code=1).stderr
    assert "no spec NO-1" in world.paw("scope", "show", "a", "--spec", "NO-1").stdout


def test_the_main_checkout_finds_the_one_spec_that_covers_a_path(world, governed, agent):
    assert answers.explain(governed, "src/auth/a.py").boundSpecId == "AUTH-1"
    world.write({SPEC_FILE.replace("1", "2"): SPEC.replace("AUTH-1", "AUTH-2")})
    add_agent(world, governed, "AUTH-2")
    assert answers.explain(governed, "src/auth/a.py").rule == "scope.no_authority.ambiguous_binding"


def test_without_governance_nothing_is_made(world):
    assert "init --governance" in world.paw("scope", "check", "a", code=2).stderr
    assert world.paw("__guard", input="anything").stdout == ""
    world.paw("gates", "run", cwd=world.home, code=2)
    assert not (world.repo / ".caws").exists()


@pytest.mark.parametrize(
    "entry",
    [
        "“src/gén”",
        "`src/gén`",
        "src\\gén\\",
        ".\\src\\gén",
        "\u200bsrc/gén\xa0",
        "src/ge\u0301n",
        "lib/../src/gén",
        "docs, src/gén,",
        "src/{gén,out}",
        "src/gén (generated)",
        "src/gén - never by hand",
    ],
)
def test_scope_out_as_people_write_it(entry):
    assert scope.excludes(entry, "src/gén/a.py")
    assert scope.excludes(entry, "src/ge\u0301n/a.py")
    assert not scope.excludes(entry, "src/other/a.py")


def test_scope_in_as_people_write_it():
    for entry in ("“src/**/*.py”", "src\\api\\*.py", "src\\api"):
        assert scope.matches(entry, "src/api/a.py")
        assert not scope.matches(entry, "lib/api/a.py")
    assert not scope.matches("“”", "a")


def test_an_entry_outside_the_repository_is_named(world):
    text = SPEC.replace("scope:\n", "scope:\n  support: ['../lib', 'C:\\app', 'a/../b']\n")
    world.write({"spec.yaml": text})
    warnings = world.paw("specs", "validate", "spec.yaml").stderr.splitlines()
    assert [warning.split("'")[1] for warning in warnings] == ["../lib", "C:\\app"]
