"""The bots, and the ways to talk to them."""
