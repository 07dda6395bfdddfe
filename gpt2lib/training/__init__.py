"""The trainer behind `python -m gpt2lib.train`: one loop for the CPU and the GPU."""
