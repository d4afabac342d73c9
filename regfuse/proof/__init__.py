"""The checker behind `--prove`: translation validation of each packing, by an SMT solver.

It shows that:

1. each range that a packing relies on is an inductive invariant of the original (`invariants/`);
2. each read of a field gives what the original has there, unless that is poison (`packing/`);
3. no word is ever poison or undefined, so no field can spoil another;
4. where a value is stored without its high bits, nothing depends on them.

A proof starts from the function as it was read and prepared, and ends before the words become SSA values. It
doesn't cover the readers and writers, SSA construction, dead-code removal, the checks of tags, float rounding
or the other passes. It follows `undef` only through arithmetic, and not through memory or calls.
"""
