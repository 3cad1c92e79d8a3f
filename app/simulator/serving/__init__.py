"""The simulator over HTTP: Stripe's API, the pages that customers see, and the controls."""
