import io

import pytest

from irc.support import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_only_the_outer_loop_is_shown_and_only_on_a_terminal(monkeypatch, stream):
    monkeypatch.setattr("sys.stderr", screen := stream())
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_due", None)
    progress.enable()
    pairs = [
        a + b for a in progress.tracked("a", 1, "outer") for b in progress.tracked("xy", 2, "in")
    ]
    assert pairs == ["ax", "ay"]
    assert screen.getvalue() == ("\r\033[Kouter 0%\r\033[K" if stream is Terminal else "")
