import pytest

from paw.agent import briefing, orchestrator, skill
from paw.state.model import Agent, Session

SESSION = Session("paw-shop", "active", 0, "s3cret" * 5, "supervisor", port=1234)


def exported(world, project, session=SESSION):
    project.open_session(session)
    warnings = orchestrator.export(project)
    names = (orchestrator.SKILLS["orchestrator"], ".git-paw/AGENTS.local.md")
    return warnings, *((world.repo / name).read_text() for name in names)


@pytest.mark.parametrize("system", ["openspec", "speckit"])
def test_skill_and_context(world, project, system):
    world.write({".specify/memory/constitution.md": "Be kind."})
    world.configure(
        f'[specs]\ntype = "{system}"\n[governance]\ndod = "done.md"\n'
        '[supervisor]\ntest_command = "make t"\nauto_revert = true\n[supervisor.tell]\nmode = "send-keys"'
    )
    warnings, text, context = exported(world, project, SESSION._replace(unattended=system == "speckit"))
    assert not warnings
    assert len(text.split()) < 1500
    assert "`make t`" in text and "mode here is `send-keys`" in text
    assert ("`auto_revert` is `true`" in text) == (system == "openspec")
    assert (".specify/memory/constitution.md" in context) == ("## Unattended" in context) == (system == "speckit")
    assert "`done.md`" in context and "127.0.0.1:1234" in context
    assert "s3cret" not in text + context


def test_the_projects_own_skill_wins(world, project):
    world.write({".agents/skills/orchestrator/SKILL.md": "Ours for {{PROJECT_NAME}} {{TYPO}}"})
    warnings, text, _ = exported(world, project)
    assert text.endswith("---\nOurs for shop {{TYPO}}")
    assert warnings == ["the orchestrator skill has an unknown placeholder TYPO"]


def test_a_worker_reads_under_500_words_before_its_task(project):
    agent = Agent("feat-a", "feat/a", "", "claude", "main", "", "ready")
    coordination = skill.render(project, skill.find(project, "coordination"), {"BRANCH_ID": agent.id})
    assert len(f"{briefing.boot_block(SESSION, agent, mcp=True)} {coordination}".split()) < 500
