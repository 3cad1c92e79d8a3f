"""One module or package for each part of the dashboard, found by the `blueprint` that it exposes."""
