"""The colour that maps usually give to what a class's name says."""

from __future__ import annotations

import re
import unicodedata

UNKNOWN = "#5a5a5a"
# In the singular and without accents: English, and then some German, French, Spanish and Portuguese.
COVERS = {
    "#2b6fd0": "water waterbody waterway lake river sea ocean pond reservoir stream canal lagoon estuary "
    "flood creek pool wasser gewasser fluss eau lac riviere agua lago rio",
    "#1f7a3a": "forest wood woodland woody tree canopy conifer coniferous deciduous evergreen broadleaf "
    "broadleaved needleleaf rainforest mangrove plantation pine spruce fir larch cedar oak beech birch maple "
    "poplar willow eucalyptus wald laubwald nadelwald mischwald baum baume foret arbre bosque arbol floresta",
    "#8fce5a": "grass grassland pasture meadow lawn turf herbaceous prairie savanna savannah rangeland "
    "alfalfa clover lettuce gras grunland wiese herbe pasto pastizal pradera pastagem",
    "#52b04a": "vegetation vegetated leaf leaves foliage weed orchard vineyard vegetacion vegetacao",
    "#8a9a3c": "shrub shrubland scrub bush heath heathland chaparral moss lichen tundra matorral",
    "#e8c53a": "crop cropland agriculture agricultural arable farmland cultivated corn maize wheat barley "
    "oat rye rice cereal soy soybean cotton rapeseed canola sunflower sugarcane acker ackerland cultivo",
    "#d9c98a": "hay straw stubble litter npv fallow",
    "#4fb3a5": "wetland marsh saltmarsh swamp bog fen peatland reed seagrass algae kelp humedal",
    "#a9784a": "soil dirt bare barren earth mud clay silt boden sol suelo solo",
    "#f0dca8": "sand beach dune desert sediment sable areia",
    "#a89478": "rock stone gravel bedrock scree cliff outcrop quarry fels roche roca",
    "#d7373f": "urban built builtup building roof rooftop house settlement residential commercial industrial "
    "developed impervious city town village siedlung gebaude dach urbain bati urbano edificio",
    "#8a8f94": "road street highway asphalt pavement paved concrete sidewalk parking runway railway bitumen "
    "strasse route carretera estrada",
    "#b8ecff": "snow ice glacier schnee eis neige glace nieve hielo neve",
    "#f0f0f0": "cloud wolke nuage nube nuvem",
    "#23232e": "shadow shade schatten ombre sombra",
    "#5c2a1e": "burn burnt burned char ash",
    UNKNOWN: "unclassified unknown",
}
# These count only where no cover is named: a red oak is a tree, and a red panel is red.
COLOR_WORDS = {"red": "#d7373f", "orange": "#f28e2b", "yellow": "#f2d13d", "green": "#3fa34d"}
COLOR_WORDS |= {"blue": "#2f7ed8", "purple": "#8e5bc7", "pink": "#f79ac8", "brown": "#7a4a21"}
COLOR_WORDS |= {"grey": "#8a8f94", "gray": "#8a8f94", "black": "#23232e", "white": "#f0f0f0"}

_COVER_WORDS = {word: color for color, words in COVERS.items() for word in words.split()}
_DENIED = re.compile(r"\b(?:non|no|not|without|kein|nicht|sans|sin)[\s-]+\w+|\w+[\s-]free\b")
_BETWEEN_PHRASES = re.compile(r"[-/,;:(+&]|\b(?:and|or|with|in|on|of|under|near|und|mit|et|de|y|con)\b")


def usual_color(name: str) -> str | None:
    """By whole words. Of a list the first item counts, and of a phrase the last: a forest road is a road."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\d]", " ", name)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced.casefold()))
    phrases = _BETWEEN_PHRASES.split(_DENIED.sub(" ", plain))
    words = [word for phrase in phrases for word in reversed(re.findall(r"\w+", phrase))]
    forms = [word.removesuffix(ending) for word in words for ending in ("", "s", "es")]
    return next(
        (known[form] for known in (_COVER_WORDS, COLOR_WORDS) for form in forms if form in known), None
    )
