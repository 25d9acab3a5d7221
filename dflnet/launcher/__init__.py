"""Takes a config to a finished run folder, through accidents too."""
