"""Fonts for names in scripts that matplotlib's own font lacks."""

from __future__ import annotations

from contextlib import suppress

from matplotlib import font_manager, rcParams


def families_for(text: str) -> list[str]:
    """The usual font families, and then installed ones for the letters of `text` that those lack."""
    families = list(rcParams["font.family"])
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = {ord(letter) for letter in text if letter.isprintable()} - usual.get_charmap().keys()
    for font in font_manager.fontManager.ttflist:
        # The last resort has a box for every letter.
        if lacking and (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name:
            # The list is a cache, which may name a font that is gone.
            with suppress(OSError, RuntimeError):
                if found := lacking & font_manager.get_font(font.fname).get_charmap().keys():
                    families.append(font.name)
                    lacking -= found
    return families
