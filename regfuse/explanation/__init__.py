"""`explain`: why a kernel takes the registers that it does, by source line, and what would free them.

`findings` reads that off the IR, `source` ties the IR to the user's lines and names, and `suggestions`
compiles variants to see what helps. `explainer` runs them in turn, and returns the plain data of `model`.
"""
