"""The message codec, the node and the round loop."""
