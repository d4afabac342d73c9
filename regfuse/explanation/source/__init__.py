"""Ties the IR to the user's source files, lines, loops and variable names."""
