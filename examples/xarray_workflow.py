"""Cluster part of a scene with xarray in and out. Run it where `hsitools sample` wrote its files."""

import hsitools

cube = hsitools.open_cube("scene.tif")
near_infrared = cube.isel(band=cube.wavelength < 1300, y=slice(0, 100))

model = hsitools.fit("kmeans", near_infrared, clusters=6)
labels = model.predict(near_infrared).compute()
print(model)

mean_spectra = near_infrared.groupby(labels).mean()
print(mean_spectra.isel(band=slice(None, None, 20)).to_pandas().round())
hsitools.write_map(labels, "north.tif", overwrite=True)
