"""Cost models: what a build's figures mean for occupancy and speed, on each kind of GPU."""
