"""What several lessons' probes use. The sandbox shows this folder."""
