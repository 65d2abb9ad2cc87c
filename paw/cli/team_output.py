"""What `pr` and `sync` say."""

import shlex

from paw.cli.land_output import paragraph
from paw.system.text import listed
from paw.team.propose import Proposed
from paw.team.sync import Synced


def proposed(result: Proposed) -> str:
    lines = []
    for request in result.pull_requests:
        verb = "Would push" if result.dry_run else request.state.capitalize()
        lines.append(paragraph(f"{verb} {request.branch} (into {request.base})", request.url or ""))
    lines += [paragraph(f"Rejected {one.branch}", one.detail, one.log) for one in result.rejected]
    lines += [paragraph(f"Skipped {one.branch}", one.detail) for one in result.skipped]

    unfinished = [one.branch for one in result.skipped if one.reason == "unfinished"]
    if unfinished:
        lines.append(f"To push unfinished work as it is, name it: git paw pr {shlex.join(unfinished)}")
    if result.rejected:
        lines.append("Each rejection has gone to its agent. Once it is mended: git paw pr")
    if result.dry_run:
        lines.append("Dry run: no gate ran, and nothing was pushed.")
    elif any(request.state == "pushed" for request in result.pull_requests):
        lines.append("Open each new request on the forge. git-paw opens them itself only through `gh` and `glab`.")
    return "\n".join(lines) or "There are no agents."


def synced(result: Synced) -> str:
    updated = "Would update" if result.dry_run else "Updated"
    lines = [f"Merged {branch}" for branch in result.landed]
    lines += [f"{updated} {branch}" for branch in result.updated]
    for conflict in result.conflicts:
        outcome = "" if result.dry_run else "; its agent has been asked to resolve that"
        lines.append(f"{conflict.branch} conflicts with {conflict.against} in {listed(conflict.files)}{outcome}")
    lines += [paragraph(f"Skipped {one.branch}", one.detail) for one in result.skipped]
    lines += [f"Started {branch}" for branch in result.started]
    if result.landed and not result.dry_run:
        lines.append("To clear away what has been merged: git paw remove --landed")
    return "\n".join(lines) or "Everything is up to date."
