"""Loading models, choosing layers, measuring their fields and running them."""
