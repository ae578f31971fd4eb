"""Finds the installed plugins. One that is broken is kept, with its reason, and stops no other."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import extract_tb
from typing import Any

import pluggy

from hsitools import hookspecs
from hsitools.contract.method import Method, describe_options
from hsitools.errors import HsiError, OptionError, flag

HOOKS = [name for name in vars(hookspecs) if name.startswith("hsitools_")]

CORE_OPTIONS = frozenset(
    """output overwrite confidence memberships report legend json as_json quiet help debug method scenes
    bands wavelengths mask nodata variable clusters labels label_field spatial spatial_radius validate
    no_validate per_scene seed device memory tile_size workers scheduler cache_dir cache no_cache
    progress""".split()  # noqa: SIM905
)
"""No method may have these. Its own option of any other name takes the place of the core's."""


@dataclass
class Plugin:
    """An entry point, the package that it came from, what it offers, and why it failed if it did."""

    name: str
    module: str
    package: str
    methods: list[Method] = field(default_factory=list)
    reader: bool = False
    failure: str | None = None


class Registry:
    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("hsitools")
        self.manager.add_hookspecs(hookspecs)
        self.plugins: list[Plugin] = []
        self.methods: dict[str, Method] = {}

    def load(self, entry: EntryPoint) -> None:
        plugin = Plugin(
            entry.name, entry.module, f"{entry.dist.name} {entry.dist.version}" if entry.dist else ""
        )
        try:
            self._register(plugin, entry.load())
        except (Exception, SystemExit) as error:
            known = isinstance(error, HsiError)
            plugin.failure = str(error) if known else f"{type(error).__name__}: {error}"
        self.plugins.append(plugin)

    def _register(self, plugin: Plugin, module: Any) -> None:
        if (needed := getattr(module, "HSITOOLS_CONTRACT", 1)) > hookspecs.CONTRACT:
            raise HsiError(f"it needs plugin contract {needed}, not {hookspecs.CONTRACT}. Upgrade hsitools.")
        marked = {name: self.manager.parse_hookimpl_opts(module, name) for name in dir(module)}
        hooks = {marks.get("specname") or name for name, marks in marked.items() if marks is not None}
        if unknown := sorted(hooks - set(HOOKS)):
            raise HsiError(f"there is no hook {unknown[0]}. The hooks are {', '.join(HOOKS)}.")
        if not hooks:
            raise HsiError(f"it implements no hook. Mark one of {', '.join(HOOKS)} with @hsitools.hookimpl.")
        others = self.manager.get_plugins()
        try:
            self.manager.register(module, f"{plugin.package}:{plugin.name}")
            for methods in self.manager.subset_hook_caller("hsitools_methods", others)():
                plugin.methods += methods
            for method in plugin.methods:
                self._check(method)
        except BaseException:
            if module not in others and self.manager.is_registered(module):
                self.manager.unregister(module)
            raise
        self.methods |= {method.name: method for method in plugin.methods}
        plugin.reader = bool(hooks - {"hsitools_methods"})

    def _check(self, method: Method) -> None:
        if not isinstance(method, Method):
            raise HsiError(f"hsitools_methods must return a list of hsitools.Method, not of {method!r}.")
        if method.name in self.methods:
            raise HsiError(f"the method name {method.name!r} is already taken. Choose another.")
        if not isinstance(method.fit, str):
            raise HsiError(f"{method.name} must name its fit function as a string, 'module:function'.")
        for option in describe_options(method.options):
            if option.name in CORE_OPTIONS:
                raise HsiError(f"{flag(option.name)} is an option of the core. Rename it in {method.name}.")

    def open(self, path: str, variable: str | None) -> Any:
        """What the first willing reader makes of `path`, or None.

        A reader that crashes may be the only one to know the file's scale, bands or position, so nothing else
        opens it. But one that also crashes on a file that is nobody's is broken, and is passed over.
        """
        everyone = self.manager.get_plugins()
        for reader in reversed(self.manager.hook.hsitools_open.get_hookimpls()):
            alone = self.manager.subset_hook_caller("hsitools_open", everyone - {reader.plugin})
            try:
                if (opened := alone(path=path, variable=variable)) is not None:
                    return opened
            except HsiError:
                raise
            except Exception as error:
                reason = str(error).replace(path, "the file").partition("\n")[0]
                failure = f"The reader of {reader.plugin_name} failed: {type(error).__name__}: {reason}"
                if not _crashes_alike(alone, error):
                    raise HsiError(
                        f"{failure}\nCheck that the product is whole; if so, update or remove that plugin."
                    ) from None
                logging.getLogger("hsitools").warning(failure)
        return None

    def method(self, name: str) -> Method:
        """The method called `name`; else an error that says which plugin failed, or what there is."""
        if name in self.methods:
            return self.methods[name]
        broken = [plugin for plugin in self.plugins if plugin.failure]
        for plugin in broken:
            offered = [getattr(method, "name", "") for method in plugin.methods]
            if name in (plugin.name, plugin.name.replace("_", "-"), *offered):
                raise HsiError(
                    f"The plugin {plugin.name} ({plugin.package}) failed to load: {plugin.failure}"
                )
        close = get_close_matches(name, self.methods, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Installed: {', '.join(sorted(self.methods))}."
        failures = "".join(
            f"\nThe plugin {plugin.name} failed to load: {plugin.failure}" for plugin in broken
        )
        raise OptionError(f"There is no method {name!r}. {hint}{failures}")


def _crashes_alike(reader: pluggy.HookCaller, error: Exception) -> bool:
    """Whether `reader` fails in the same way on a file of no known kind."""
    with TemporaryDirectory() as folder:
        (nobodys := Path(folder, "unknown")).write_bytes(bytes(range(256)))
        try:
            reader(path=str(nobodys), variable=None)
        except Exception as other:
            return _place(other) == _place(error)
    return False


def _place(error: Exception) -> tuple[type, list[tuple[str, int | None]]]:
    return type(error), [(frame.filename, frame.lineno) for frame in extract_tb(error.__traceback__)[1:]]


@cache
def registry() -> Registry:
    found = Registry()
    # The bundled plugins first, so that another package cannot take one of their names.
    entries = entry_points(group="hsitools")
    for entry in sorted(
        entries, key=lambda entry: (getattr(entry.dist, "name", "") != "hsitools", entry.name)
    ):
        found.load(entry)
    return found
