"""Finds changes that would free registers, by compiling each, and spells them for the user."""
