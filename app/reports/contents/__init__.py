"""What each report says. Every one is a function from a snapshot and a `Scope` to sections."""
