"""Scope, claims, policy gates, waivers and the audit log, kept in a `.caws/` folder that CAWS can read."""
