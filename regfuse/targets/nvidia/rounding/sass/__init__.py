"""Reads the float operations of a build from its machine code."""
