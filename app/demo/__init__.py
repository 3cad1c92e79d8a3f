"""A believable shop on a simulated gateway."""
