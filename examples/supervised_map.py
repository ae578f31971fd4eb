"""A map from training polygons, with its accuracy. Run it where `hsitools sample` wrote its files."""

import hsitools

result = hsitools.run(
    "svm", "scene.tif", "crops.tif", labels="training.gpkg", label_field="class", report="crops.html"
)
print(f"Held-out accuracy: {result['validation']['oa']:.1%}")
print(f"Against the whole truth: {hsitools.evaluate('crops.tif', 'truth.tif').oa:.1%}")
hsitools.vectorize("crops.tif", "crops.gpkg", overwrite=True)
