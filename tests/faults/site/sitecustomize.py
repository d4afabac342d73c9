"""Python runs this in each process that a test starts, so that the sabotage reaches workers and lanes."""

from tests.faults import sabotage

sabotage.install(setattr)
