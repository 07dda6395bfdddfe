"""What the course contains, and the formats of its pages, cells and recordings."""
