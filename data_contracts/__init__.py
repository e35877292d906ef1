"""Schemas of what users write and what the stages exchange."""
