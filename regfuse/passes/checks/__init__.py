"""Run-time checks: make a kernel trap where a fact that the user stated is false.

`counters` tests a tagged loop counter once, before its loop. `widths` tests every other tag's width as the
value changes, and `launch` tests argument ranges and the block size on entry. No test is folded by believing
what it tests: later passes rely on a width only after its trap, and a launch's tests are added last.
"""
