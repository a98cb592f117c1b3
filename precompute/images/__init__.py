"""Image sets: listing, decoding and the built-in sample. No torch."""
