"""Passes that rewrite address arithmetic, so that fewer pointers are live at once."""
