"""Loop transformations: unrolling, keeping loops rolled, and rotation.

A loop's policy is rolled, full, or a factor. `marking` and `pragma_hoisting` record what the user asked for,
`policy` carries it out, and `keep_rolled` makes it last. `unroll_untagged`, `unroll_bounded` and
`unroll_for_arrays` pick one for the search.
"""
