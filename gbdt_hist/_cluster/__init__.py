"""One fit on several workers: what carries their messages, and how each takes part."""
