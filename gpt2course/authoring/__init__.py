"""The author's commands: `build`, `mutate` and `publish`."""
