"""Measurements of regfuse, each a command run from a checkout. None of this ships in the wheel."""

import os

# Every build that is timed is really made, also by the processes that a measurement starts.
os.environ["REGFUSE_CACHE_MB"] = "0"
