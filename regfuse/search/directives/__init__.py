"""The user's directives, applied before any search: loop policies, pack tags and assumptions."""
