- id: irc-export-check
  name: irc export --check
  description: Fail, with a diff, when the exported rule files do not match their sources.
  entry: irc export --tracked --check
  language: python
  always_run: true # pre-commit would skip a commit that only deletes files
  pass_filenames: false
  require_serial: true
- id: irc-export
  name: irc export
  description: Bring the exported rule files up to date.
  entry: irc export --tracked
  language: python
  always_run: true # pre-commit would skip a commit that only deletes files
  pass_filenames: false
  require_serial: true
