"""The `verify` verb: differential testing of two builds, guided by coverage. Start at `verifier.py`."""
