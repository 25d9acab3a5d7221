"""Failure schedules and link conditions."""
