"""What several lessons use. Nothing here imports a lesson."""
