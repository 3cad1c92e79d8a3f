"""One remedy on many tickets. Which tickets, and for how much, is fixed when a person asks."""
