"""Making the CPU fast."""
