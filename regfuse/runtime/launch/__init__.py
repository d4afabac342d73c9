"""Launches (grid, block, arguments and their buffers), and the launch files that describe them."""
