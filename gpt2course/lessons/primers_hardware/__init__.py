"""How models run on hardware."""
