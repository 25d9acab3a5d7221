"""What honest nodes do about it: one idea a file."""
