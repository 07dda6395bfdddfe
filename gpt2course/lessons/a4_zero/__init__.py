"""ZeRO-1: sharing out the optimiser."""
