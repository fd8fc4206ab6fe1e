"""The MindIR file format: reading it into the generic IR, and writing it from there."""
