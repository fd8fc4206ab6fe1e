"""What users hold and call: loaded programs, compiled functions, and saving them."""
