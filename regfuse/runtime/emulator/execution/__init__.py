"""Runs a translated module: guarded memory, a scheduler of threads as coroutines, and fault reports."""
