"""Views of a module: JSON, a summary and pictures. The text form is `irc.ir.text`."""
