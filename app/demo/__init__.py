"""A sample shop on a simulated gateway. Everything in its books was put there by Trueup's own code."""
