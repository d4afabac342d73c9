"""Shader reflection: the bindings, buffer layouts, constants and stage interfaces of each entry point."""
