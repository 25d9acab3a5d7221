"""What compromised nodes do: one idea a file."""
