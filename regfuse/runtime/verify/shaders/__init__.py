"""The part of `verify` that is particular to SPIR-V."""
