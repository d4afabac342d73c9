"""Packing of small integers into the bitfields of one register. packing.py is the pass.

`tags` settles what the user promised, `webs` finds the live ranges that could be fields, `allocation` assigns
them to words, and `rewrite` emits the code.
"""
