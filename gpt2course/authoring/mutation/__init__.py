"""Proves the checks: small mechanical changes to a solution must fail, and it must pass."""
