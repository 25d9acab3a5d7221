"""What nodes send, and what they do with what came."""
