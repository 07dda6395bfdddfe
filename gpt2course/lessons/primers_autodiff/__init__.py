"""From a two-layer network to autodiff."""
