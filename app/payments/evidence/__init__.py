"""Applying what the gateway says. Replies, look-ups and webhooks all come through here, in any order."""
