"""The errors that users are meant to read."""


class HsiError(Exception):
    """An expected failure, in one or two lines: the problem, the value that caused it, the remedy."""


class OptionError(HsiError, ValueError):
    """An option has an impossible value. The message names the option; the command exits with status 2."""


def flag(name: str) -> str:
    """The command-line spelling of a keyword argument: `label_field` is `--label-field`."""
    return "--" + name.replace("_", "-")


def require_text(path: str) -> str:
    """`path`, unless it holds bytes that are no text, which GDAL cannot be given."""
    if path.encode(errors="replace").decode() != path:
        raise HsiError(f"The name {path!r} is not valid UTF-8. Rename it.")
    return path
