"""Analyses of a function in `ssa`. None changes it, and passes get most of them from `manager.Analyses`."""
