"""The optimization passes. Each takes a valid function and leaves a valid one that computes the same bits.

A pass is a frozen dataclass of options with `run(function, machine) -> PassResult`, which edits the function
in place. prefetch.py is the smallest. To add one, write its file, and give it a row in
search/candidates/registry.py.
"""
