"""The parts of gpu_correctness.py, and the inputs that it shares with gpu_step.py."""
