"""The worker process, and one thin file for each job that it runs."""
