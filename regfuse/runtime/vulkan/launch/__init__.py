"""A shader's launch (bindings, push constants, specialization), and its launch file."""
