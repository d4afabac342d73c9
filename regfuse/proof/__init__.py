"""The checker behind `--prove`: translation validation of each packing, by an SMT solver."""
