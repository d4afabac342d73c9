"""Reads each format into a listing, and adds probes to it."""
