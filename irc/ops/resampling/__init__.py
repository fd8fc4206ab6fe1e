"""Resizing, and reading images at computed points."""
