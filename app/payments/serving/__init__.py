"""What the API does for a request: each is carried out once, however often it is sent."""
