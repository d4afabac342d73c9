"""Presents each verb's result to a person: as text for a terminal, as Markdown, or as an HTML page."""
