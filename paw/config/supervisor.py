"""The `[supervisor]` table: gates, approval level, conflict detection and the drive loop."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.config.clis import Approval
from paw.config.shape import Count, Positive


class Conflict(NamedTuple):
    window_seconds: Count = 120
    warn_on_intent_overlap: bool = True
    escalate_on_violation: bool = True


class Learnings(NamedTuple):
    flush_interval_seconds: Positive = 60
    broker_publish: Literal["auto", "force_off"] = "auto"


class Tell(NamedTuple):
    mode: Literal["feedback", "send-keys"] = "feedback"
    inventory_max_age_seconds: Count = 60


class Correction(NamedTuple):
    auto_loopback: bool = False
    max_cycles: Positive = 5
    escalate_after_cycles: Positive = 3
    on_exhausted: Literal["escalate", "abandon"] = "escalate"
    gate_tags: Sequence[str] = ("testing", "regression", "spec audit", "doc audit", "security audit", "scope")

    def check(self) -> None:
        if not self.gate_tags:
            raise ValueError("gate_tags must not be empty")


class Supervisor(NamedTuple):
    enabled: bool | None = None  # None: neither file has a [supervisor] table
    cli: str | None = None
    setup_command: str | None = None
    fmt_check_command: str | None = None
    lint_command: str | None = None
    build_command: str | None = None
    test_command: str | None = None
    spec_validate_command: str | None = None
    doc_build_command: str | None = None
    doc_tool_command: str | None = None
    security_audit_command: str | None = None
    gate_timeout_seconds: Positive = 1800
    agent_approval: Approval = "auto"
    verify_on_commit_nudge: bool = True
    strict_branch_guard: bool = True
    auto_revert: bool = False
    manual_approvals_log: bool = True
    no_progress_window_seconds: Count = 1500
    context_bloat_threshold_k: Count = 250
    blocked_on_supervisor_window_seconds: Count = 900
    branch_refresh: bool = False
    learnings: bool = False
    learnings_config: Learnings = Learnings()
    conflict: Conflict = Conflict()
    tell: Tell = Tell()
    correction: Correction = Correction()
