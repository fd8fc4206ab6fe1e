- id: irc-export-check
  name: irc export --check
  description: Fail, with a diff, when the exported rule files do not match their sources.
  entry: irc export --check
  language: python
  files: (\.py|\.mindir)$
  pass_filenames: false
  require_serial: true
- id: irc-export
  name: irc export
  description: Bring the exported rule files up to date.
  entry: irc export
  language: python
  files: (\.py|\.mindir)$
  pass_filenames: false
  require_serial: true
