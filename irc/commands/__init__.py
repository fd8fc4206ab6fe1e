"""The work behind the commands, without their options or output."""
