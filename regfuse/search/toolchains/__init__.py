"""For each kind of input, the compilers below it: how to build, cost and time it."""
