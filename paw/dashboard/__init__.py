"""The dashboard: who needs a person, at a glance, and the keys that steer them."""
