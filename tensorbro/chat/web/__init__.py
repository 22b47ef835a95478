"""`--mode serve`: a chat page for a class, and the JSON API under it."""
