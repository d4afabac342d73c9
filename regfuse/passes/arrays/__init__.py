"""Passes on per-thread arrays: out of local memory into registers or shared memory, or into less of it.

The passes are the `to_*` modules, `copy_forwarding`, `narrow_cells`, `short_stack` and `split_vectors`.
The rest is their machinery.
"""
