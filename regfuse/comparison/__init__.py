"""`compare`: the figures of two builds, side by side, and whether the new one is worse."""
