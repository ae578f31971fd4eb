"""Steps of test_in_qgis.py that run in QGIS's Python: `in_qgis.py FUNCTION FOLDER`."""

import json
import os
import shutil
import sys
from pathlib import Path

from qgis import core

APPLICATION = core.QgsApplication([], False)
APPLICATION.initQgis()
sys.path[:0] = ["home/profiles/default/python/plugins", f"{APPLICATION.pkgDataPath()}/python/plugins"]

import processing  # noqa: E402
from processing.core.Processing import Processing  # noqa: E402

import hsitools  # noqa: E402
from hsitools.command import Failure  # noqa: E402
from hsitools.layers import labels_path  # noqa: E402

Processing.initialize()
(PLUGIN := hsitools.classFactory(None)).initProcessing()
FOLDER, PROJECT = Path(sys.argv[2]).absolute(), core.QgsProject.instance()


def failure_of(function, *arguments):
    try:
        function(*arguments)
    except (Failure, core.QgsProcessingException) as failure:
        return str(failure)
    raise AssertionError("It did not fail.")


def write_model():
    source = core.QgsProcessingModelChildParameterSource
    model = core.QgsProcessingModelAlgorithm("chain", "tests")
    for definition in (
        core.QgsProcessingParameterRasterLayer("scene"),
        core.QgsProcessingParameterFeatureSource("labels"),
    ):
        model.addModelParameter(definition, core.QgsProcessingModelParameter(definition.name()))
    scene = source.fromModelParameter("scene")
    steps = {
        "native:fixgeometries": {"INPUT": source.fromModelParameter("labels")},
        "hsitools:forest": {
            "INPUT": scene,
            "LABELS": source.fromChildOutput("fixgeometries", "OUTPUT"),
            "TREES": source.fromStaticValue(3.0),
            "VALIDATE": source.fromStaticValue(False),
        },
        "hsitools:apply": {"INPUT": scene, "MODEL": source.fromChildOutput("forest", "MODEL")},
    }
    for algorithm, values in steps.items():
        child = core.QgsProcessingModelChildAlgorithm(algorithm)
        child.setChildId(algorithm.partition(":")[2])
        for name, value in values.items():
            child.addParameterSources(name, [value])
        if child.childId() == "apply":
            output = core.QgsProcessingModelOutput("map")
            output.setChildId("apply")
            output.setChildOutputName("OUTPUT")
            child.setModelOutputs({"map": output})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    assert model.toFile("chain.model3")


def labels():
    context, feedback, copies = core.QgsProcessingContext(), core.QgsProcessingFeedback(), {}
    context.setProject(PROJECT)
    whole, woods = f"{FOLDER}/training.gpkg|layername=training", "\"class\" = 'Woods'"

    def keep(name, value):
        path = labels_path(value, context, feedback)
        copies[name] = path if name == "plain" else shutil.copy(path, f"{name}.fgb")

    keep("typed subset", f"{whole}|subset={woods}")
    layer = PROJECT.addMapLayer(core.QgsVectorLayer(whole, "training"))
    keep("plain", layer.id())
    selected = core.QgsProcessingFeatureSourceDefinition(layer.id(), True)
    assert "none that are selected" in failure_of(keep, "none", selected)
    layer.selectByExpression(woods)
    keep("selected", selected)
    memory = PROJECT.addMapLayer(layer.materialize(core.QgsFeatureRequest().setFilterExpression(woods)))
    keep("memory", memory.id())
    memory.setCrs(core.QgsCoordinateReferenceSystem())
    memory.setName("")
    keep("no crs", memory)
    layer.setSubsetString(woods)
    keep("subset", layer)
    layer.setSubsetString("")
    layer.startEditing()
    new = next(layer.getFeatures())
    new["fid"], new["class"] = "Autogenerate", "<b>é"
    layer.addFeature(new)
    keep("edited", layer.id())
    layer.rollBack()
    layer.setCrs(core.QgsCoordinateReferenceSystem("EPSG:32617"))
    keep("other crs", layer)
    Path("copies.json").write_text(json.dumps(copies))


def loaded(algorithm, **values):
    before = set(PROJECT.mapLayers())
    processing.runAndLoadResults(f"hsitools:{algorithm}", values)
    (layer,) = (layer for key, layer in PROJECT.mapLayers().items() if key not in before)
    return layer


def results():
    raster, namesake = core.QgsRasterLayer("values.tif"), core.QgsVectorLayer("values.gpkg")
    ramp = raster.renderer()
    assert (
        ramp.type() == "singlebandpseudocolor" and 2000 < ramp.classificationMin() < ramp.classificationMax()
    )
    assert namesake.renderer().type() == "singleSymbol"

    classes = loaded("relabel", INPUT=f"{FOLDER}/truth.tif", SIEVE=2, OUTPUT="TEMPORARY_OUTPUT")
    colors = {entry.label: entry.color.name() for entry in classes.renderer().classes()}
    assert classes.name() == "truth relabel" and len(colors) == 16 and "Woods" in colors

    polygons = loaded("vectorize", INPUT=classes, OUTPUT=str(Path("values.gpkg").absolute()))
    assert polygons.source().endswith("|layername=classes")
    categories = polygons.renderer().categories()
    assert {category.label(): category.symbol().color().name() for category in categories} == colors

    index = loaded("index", INPUT=f"{FOLDER}/scene.tif", FORMULA="-NDVI\nR800", OUTPUT="TEMPORARY_OUTPUT")
    assert index.bandCount() == 2 and -1 < index.renderer().classificationMin() < 0


def scenes():
    def info(scene):
        processing.run("hsitools:info", {"INPUT": scene, "JSON": "info.json"})
        return json.loads(Path("info.json").read_text("utf-8"))

    layer = core.QgsRasterLayer('NETCDF:"a b.nc":second', "array")
    layer.setCrs(core.QgsCoordinateReferenceSystem("EPSG:32617"))
    found = info(layer)
    assert (len(found["wavelengths_nm"]), found["width"], found["crs"]) == (200, 9, "EPSG:32617"), found
    tiles = core.QgsRasterLayer(f"type=xyz&url={Path.cwd().as_uri()}/{{z}}/{{x}}/{{y}}.png", "tiles", "wms")
    assert "'tiles' is not a raster file" in failure_of(info, tiles)


globals()[sys.argv[1]]()
# QGIS may crash while Python takes its objects apart.
os._exit(0)
