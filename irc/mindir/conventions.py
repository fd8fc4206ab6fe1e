"""The spellings that the reader and the writer share. docs/format.md explains them."""

FORMAT_VERSION = 1  # in `model_version`, where `domain` is DOMAIN
DOMAIN = "irc"
NEWEST_MIND_IR_VERSION = 3

REFERENCE = "REF::"
CLASS = "ClassType::"
GENERIC = "MetaFuncGraph::"

OPERATOR_KEY = "operator"  # attributes of the entry graph
METADATA_PREFIX = "metadata."
SETTINGS_TRAIL = "settings_trail"  # an `instance_name`: MindSpore 2.0.0 has no `prim_type`
RULE_SUFFIX = "_bprop.mindir"
