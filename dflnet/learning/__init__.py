"""The flat parameter vector, local steps and evaluation."""
