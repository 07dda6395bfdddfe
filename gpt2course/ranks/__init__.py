"""What the ranks of A4's notebooks run. Each function is called in a process of its own."""
