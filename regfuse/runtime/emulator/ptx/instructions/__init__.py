"""The semantics of PTX's instructions, by family. `dispatch.py` finds each one's handler."""
