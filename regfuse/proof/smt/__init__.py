"""Turns a function into SMT formulas, and asks the solver about them."""
