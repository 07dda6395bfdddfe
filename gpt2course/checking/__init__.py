"""How one check runs. The checks themselves are in gpt2course.lessons."""
