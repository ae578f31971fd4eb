"""The errors that users are meant to read."""


class HsiError(Exception):
    """An expected failure, in one or two lines: the problem, the value that caused it, the remedy."""


class OptionError(HsiError, ValueError):
    """An option has an impossible value. The message names the option; the command exits with status 2."""


def flag(name: str) -> str:
    """The command-line spelling of a keyword argument: `label_field` is `--label-field`."""
    return "--" + name.replace("_", "-")
