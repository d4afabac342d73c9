"""Liveness and register pressure."""
