"""One small project in each format, laid out as its own tool lays it out."""

OPENSPEC = {
    "openspec/changes/add-auth/.openspec.yaml": "schema: spec-driven\n",
    "openspec/changes/add-auth/proposal.md": "# Proposal\n\nBuilds on [[add-db]].\n",
    "openspec/changes/add-auth/specs/identity/login/spec.md": "Users SHALL log in.\n",
    "openspec/changes/add-auth/tasks.md": (
        "---\npaw_cli: codex\npaw_after: add-db, old-work\n---\n# Tasks\n\n"
        "Files owned:\n- `src/auth.py` (new)\n\n- src/login.py\n\n"
        "## 1. Login\n\n- [x] 1.1 Form\n- [ ] 1.2 Session\n"
    ),
    "openspec/changes/add-db/tasks.md": "- [ ] 1.1 Schema\n",
    "openspec/changes/archive/2026-01-05-old-work/tasks.md": "- [x] 1.1 Done\n",
}
MARKDOWN = {
    "specs/README.md": "# Specs\n\n```\npaw_status: pending\n```\n",
    "specs/cart.md": "---\npaw_status: pending\npaw_branch: basket\npaw_cli: codex\n---\n# Cart\n- [ ] Add",
    "specs/old.md": "---\npaw_status: done\n---\nOld\n",
    "specs/pay.md": "---\npaw_status: pending\npaw_after: cart, old, tax, feat/x\n---\nTake money\n",
    "specs/tax.md": "---\npaw_status: in-progress\n---\nTax\n",
}
SPECKIT = {
    ".specify/memory/constitution.md": "Be kind.\n",
    "specs/003-albums/spec.md": "Albums hold photos.\n",
    "specs/003-albums/plan.md": "Use SQLite.\n",
    "specs/003-albums/contracts/api.yaml": "openapi: 3.1.0\n",
    "specs/003-albums/checklists/ux.md": "- [ ] CHK001 Clear?\n",
    "specs/003-albums/tasks.md": (
        '---\n\ndescription: "Tasks"\n---\n\n<!--\n- [ ] T000 An example\n-->\n\n'
        "## Phase 1: Setup\n\n- [x] T001 Make folders\n\n"
        "## Phase 2 — Core Work\n\n- [ ] T002 [P] [US1] Album model\n  - with a cover\n"
        "- [ ] T003 Service\n- [x] T004 [P] Photo model\n- [ ] T005 Routes\n\n"
        "## Final Phase: Polish\n\n- [ ] T006 [P] Docs\n"
    ),
}
SUPERPOWERS = {
    "docs/superpowers/plans/2026-02-01-Search_Box.md": (
        "# Search Plan\n\n**Goal:** Find things,\nquickly.\n\n### Task 1: Index\n\n- [x] Write it\n\n"
        "```md\n- [ ] not a step\n```\n\n### Task 2: Box\n\n- [ ] Draw it\n"
    )
}
ALL = {"openspec": OPENSPEC, "markdown": MARKDOWN, "speckit": SPECKIT, "superpowers": SUPERPOWERS}
