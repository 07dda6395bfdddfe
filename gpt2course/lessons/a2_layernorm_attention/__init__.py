"""Back through layer norm and attention."""
