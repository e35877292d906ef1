"""Deployment definitions."""
