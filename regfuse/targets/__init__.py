"""The GPUs and their back ends: a module in, each kernel's resources and occupancy out.

A new architecture is a row in its vendor's `architectures.py`. A new back end implements
`backend.Backend`.
"""
