"""Measures which code of two builds has run, and searches for launches that reach the rest.

Each build is read into a listing, and the two are diffed. A second build of each, with a probe in every
block, shows what a launch ran, on any device. Like the emulator, this shares no code with the optimizer.
"""
