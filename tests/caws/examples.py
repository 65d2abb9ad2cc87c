"""Files and helpers that the governance tests share."""

import time

from paw.caws import binding, evidence, waivers
from paw.caws.formats import caws_time
from paw.state.model import Agent, agent_id

SPEC_FILE = ".caws/specs/AUTH-1.yaml"
SPEC = """\
# Sign-in, first part.
id: AUTH-1
title: Let people sign in  # working title
risk_tier: 3
mode: feature
lifecycle_state: active  # since Monday
created_at: 2030-01-31T18:00:00Z
blast_radius: {modules: [auth]}
scope:
  in:
    - src/auth  # the module
    - 'tests/**/test_*.py'
  out:
    - src/auth/keys
invariants: [no]
acceptance:
  - {id: A1, given: a user, when: they sign in, then: a session starts}
non_functional: {}
contracts: []
"""


def add_agent(world, project, spec_id, branch=None):
    branch = branch or f"spec/{spec_id}"
    path = world.base / agent_id(branch)
    world.git("worktree", "add", "-qb", branch, path)
    agent = Agent(agent_id(branch), branch, str(path), "dummy", "main", "main", "ready", spec_id=spec_id)
    project.agents.put(agent.id, agent)
    binding.bind(project, agent)
    return agent


def waive(project, gate, waiver_id="WV-1", spec_id=None):
    """For an hour."""
    terms = {"title": "For now", "reason": "Agreed", "approved_by": "lead", "spec_id": spec_id}
    return waivers.create(project, waiver_id, gates=[gate], expires_at=caws_time(time.time() + 3600), **terms)


def logged(project):
    return [event["event"] for event in evidence.listed(project, kind="all")]


def contents(folder):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*")}
