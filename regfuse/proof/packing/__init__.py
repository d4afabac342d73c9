"""The proof obligations of packing values into words, and of turning arrays into bitfields."""
