"""The file formats, each read into `ssa` and written back.

`format.py` and `program.py` are the interface, and `registry.py` lists the formats. Each format's folder
has a `format.py`, a `program.py` and a `debug_info.py`, with `reader/` (into `ssa`), `transforms/`
(rewrites made while reading) and `writer/` (out of `ssa`). What a reader leaves for its writer is in
`payloads.py`.
"""
