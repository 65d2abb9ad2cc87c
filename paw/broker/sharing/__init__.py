"""The verbs of `msg` and `store`, defined once for `git paw` and for broker.sh."""
