"""Recovers what PTX leaves out: which integers are pointers, where arrays end, which shifts are in range."""
