"""Statistics over the tables of an atlas. No torch."""
