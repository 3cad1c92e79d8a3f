"""What a Stripe account holds and does. Objects are kept as Stripe's JSON, in Stripe's units."""
