"""Random numbers: one stream a path, and the distributions drawn from it."""
