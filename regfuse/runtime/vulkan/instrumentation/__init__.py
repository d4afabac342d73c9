"""Rewrites of SPIR-V for testing: run-time checks, captured outputs, and workarounds for lavapipe."""
