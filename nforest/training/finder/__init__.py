"""Training a finder: its photos and samples, its two networks, and how they learn."""
