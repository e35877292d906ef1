"""Queries, as .sql files."""
