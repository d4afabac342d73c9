"""Analyses of loop counters and exit tests that need no ranges. Trip counts are in `ranges/trip_counts`."""
