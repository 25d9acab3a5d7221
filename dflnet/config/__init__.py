"""Reading, overriding and validating configs."""
