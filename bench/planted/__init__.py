"""Tests of the tests: bugs are planted in a copy of regfuse, one at a time, and each must be caught."""
