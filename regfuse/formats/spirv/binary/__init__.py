"""SPIR-V's binary form: words, instructions, and the grammar that says what their operands are."""
