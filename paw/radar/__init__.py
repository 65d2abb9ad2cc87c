"""Finds conflicts by really merging the agents' present work, and tells those whom they concern."""
