"""The host's side of a translation: an IR builder, the translated module, the JIT and the ABI."""
