"""Training with several processes: how ranks meet, what they exchange, and who owns what."""
