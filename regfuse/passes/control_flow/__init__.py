"""Simplification of a shader's structured control flow. simplify.py is the pass, and the rest its rules."""
