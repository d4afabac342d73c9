"""Proves that the ranges and trip counts claimed of the original function are inductive invariants."""
