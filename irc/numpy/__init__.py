"""NumPy on traced arrays, through NumPy's own dispatch. Importing this package switches it on.

The functions are compositions of `irc.core`, `irc.nn` and `irc.ops`, and load at the first call.
"""

from irc.numpy import dispatch

dispatch.install()
