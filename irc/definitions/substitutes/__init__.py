"""Functions in the language of rules that take the place of others in definitions.

They are compiled, never run as Python, and hold no operator's mathematics.
"""
