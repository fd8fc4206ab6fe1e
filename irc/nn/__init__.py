"""The mathematics of each operator, written once and in no file format's dialect."""
