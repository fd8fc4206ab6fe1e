"""Write irc/mindspore/source_hashes.json from the rule sources of MindSpore 2.0.0."""

import json
from pathlib import Path

from fetch_mindspore_rules import fetch_sources

from irc.commands.export.build import load_rules
from irc.mindspore.source_hashes import fields_in_source

OUTPUT = Path(__file__).resolve().parents[1] / "irc" / "mindspore" / "source_hashes.json"

if __name__ == "__main__":
    by_file: dict[str, dict[str, str]] = {}
    for name, rule in load_rules(fetch_sources()).items():
        if fields := fields_in_source(rule):
            by_file.setdefault(fields.filepath, {})[name] = fields.hash
    OUTPUT.write_text(json.dumps(by_file, indent=1, sort_keys=True) + "\n")
