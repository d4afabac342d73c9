"""Ways in which passes like these are known to miscompile. Each hazard is paired with a harmless twin
that is rewritten or narrowed, so that no test passes because nothing happened.
"""
