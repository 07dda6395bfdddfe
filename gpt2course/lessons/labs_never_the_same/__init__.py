"""Never the same twice."""
