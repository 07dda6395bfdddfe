"""A site and a package for a graded class, with solutions only up to a chosen chapter."""
