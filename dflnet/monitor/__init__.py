"""Readers of the event stream: the console and the Prometheus exporter."""
