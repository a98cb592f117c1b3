"""What is measured of a neuron. Every measurement is an edit of its top patches and a response."""
