"""Dataflow analyses on the text of a PTX function, and the expansions that pinning writes into it.

They work below `ssa`, since pinning must keep every line in place, even in a function that can't be read.
"""
