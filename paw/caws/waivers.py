"""Granting and revoking waivers, each with a trace in the log.

CAWS wants a spec id on these events, so a waiver that covers every spec is logged under its own id.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

from paw.caws import formats, identity, yamltext
from paw.caws.formats import Waiver, caws_time, moment
from paw.caws.schema import Data, Missing, check
from paw.caws.store import WAIVERS, Store
from paw.errors import PawError
from paw.state.project import Project


def create(
    project: Project,
    waiver_id: str,
    *,
    title: str,
    gates: Sequence[str],
    reason: str,
    approved_by: str,
    expires_at: str,
    spec_id: str | None = None,
) -> Waiver:
    """Grant a waiver, for one spec or for all."""
    check(formats.WAIVER_ID, waiver_id, "the waiver's id")
    check([formats.GATES], list(gates), "the waiver's gates")
    check(formats.TIME, expires_at, "the waiver's expiry")
    store = Store(project)
    file = f"{WAIVERS}/{waiver_id}.yaml"
    now = time.time()
    terms: Data = {
        "gates": list(dict.fromkeys(gates)),
        "reason": reason,
        "approved_by": approved_by,
        "created_at": caws_time(now),
        "expires_at": caws_time(moment(expires_at) or 0).replace(".000", ""),
    }
    with store.changing() as draft:
        with suppress(Missing):
            raise PawError(f"{waiver_id} exists already, in {store.waiver(waiver_id).file}")
        if (store.root / file).exists():
            raise PawError(f"{file} exists already, and holds another waiver")
        document = {"id": waiver_id, "title": title, "status": "active", **terms}
        if spec_id:
            document["scope"] = {"spec_id": store.spec(spec_id).id}
        waiver = draft.put(file, yamltext.render(document), formats.waiver_from)
        if waiver.state(now) == "expired":
            raise PawError(f"{expires_at} has passed; a waiver must expire in the future")
        # CAWS has no event for a new waiver. This one takes any data.
        draft.record("spec_updated", spec_id or waiver_id, change="waiver_created", waiver_id=waiver_id, **terms)
    return waiver


def revoke(project: Project, waiver_id: str, revoked_by: str | None = None, reason: str | None = None) -> Waiver:
    """End a waiver. Its file stays, and says who revoked it."""
    store = Store(project)
    with store.changing() as draft:
        waiver = store.waiver(waiver_id)
        if waiver.revocation:
            raise PawError(f"{waiver_id} was revoked already, at {waiver.revocation['revoked_at']}")
        revocation = {
            "revoked_at": caws_time(),
            "revoked_by": revoked_by or identity.actor()["id"],
        }
        if reason:
            revocation["reason"] = reason
        draft.record("waiver_revoked", waiver.spec_id or waiver_id, waiver_id=waiver_id, **revocation)
        text = yamltext.edited(store.text(waiver.file), {"status": "revoked", "revocation": revocation})
        return draft.put(waiver.file, text, formats.waiver_from)
