"""Analyses of where a rewrite could change the rounding of a float: contraction and reassociation."""
