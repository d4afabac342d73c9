"""Reads finished builds: cubins, the files that hold them, and the logs of `ptxas -v`."""
