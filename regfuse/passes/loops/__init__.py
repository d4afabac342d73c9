"""Loop transformations: unrolling, keeping loops rolled, and rotation.

A loop's policy is rolled, full, or a factor. `marking` and `pragma_hoisting` record what the user asked for,
`unroll_untagged` picks one for the search, `policy` carries it out, and `keep_rolled` makes it last.
"""
