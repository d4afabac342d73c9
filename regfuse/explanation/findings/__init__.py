"""What the IR shows without compiling anything: the peak of register pressure, local memory and loops."""
