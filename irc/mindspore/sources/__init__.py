"""Rule sources that import `mindspore`, compiled with stand-ins in its place."""
