"""Value-range analysis, by abstract interpretation over intervals and known bits.

`value_ranges` is the entry. It builds `equations` from the `transfer` functions on the `domain`, solves them
with `widening`, and tightens the result with `trip_counts` and `accumulator_bounds`.
"""
