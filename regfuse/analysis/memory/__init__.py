"""Analyses of addresses and of local memory.

`escape` walks the uses of local memory, once. `integer_arrays`, `copy_groups`, `lifetimes`, `rolled_arrays`
and `usage` are views of its result.
"""
