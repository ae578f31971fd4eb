import pytest

import hsitools
from hsitools import HsiError

# Pattern: width, height, bands, CRS, upper left corner, first wavelength, number of flagged bands.
CUBES = {
    "aviris-ng-radiance/*rdn*0": (10, 10, 425, None, None, 376.86, 0),
    "aviris-ng-rotated/*550.img": (10, 10, 432, "EPSG:32613", (277811.628, 4483607.425), 346.2996, 59),
    "aviris-ng-rotated/*80.hdr": (10, 10, 432, "EPSG:32612", (724440.117, 4077192.168), 346.2996, 59),
    "aviris-one-pixel/AV3*.img": (1, 1, 284, None, None, 389.75, 0),
    "aviris-one-pixel/f08*.img": (1, 1, 224, "EPSG:32617", (663139.01, 4406866.6), 365.9298, 0),
    "enmap-berlin/*.bsq": (60, 80, 177, "EPSG:32633", (383472.37, 5818302.35), 460, 0),
    "enmap-potsdam/*_96_96.tif": (32, 32, 224, "EPSG:32633", (365055, 5807085), 418.24, 6),
    "hyspex/*.bsq": (50, 50, 325, "EPSG:32633", (340998.025, 5396656.747), 417.46, 0),
    "lab-camera/*.raw": (43, 31, 580, None, None, 366.551, 0),
    "matlab/*corrected.mat": (86, 83, 204, None, None, None, 0),
    "matlab/*demo.mat": (36, 36, 72, None, None, 367.7, 0),
    "neon-geotiff/2019*.tif": (10, 27, 369, None, (726499, 4699073), None, 0),
    "neon-h5/ex.h5": (30, 30, 426, "EPSG:32611", (257000, 4112000), 383.5343, 0),
    "resonon/*.hdr": (3, 3, 240, "EPSG:32615", (441371.007, 4855941.732), 394.6, 0),
}
OTHERS = {
    "aviris-ng-radiance/*loc*0": "pixel locations",
    "aviris-ng-radiance/*obs*0": "geometry",
    "aviris-ng-rotated/*class.img": "Classification",
    "emit/*.nc": "EMIT mask",
    "enmap-berlin/*point.gpkg": "vector data",
    "enmap-berlin/*.shp": "vector data",
    "enmap-berlin/*30m.tif": "one band",
    "enmap-metadata/*.gz": "EnMAP metadata",
    "envi-headers/image.hdr": "without its data",
    "lab-camera/arcgis.hdr": "ESRI",
    "matlab/*gt.mat": "no cube",
}


@pytest.mark.parametrize("pattern", CUBES)
def test_cubes(real_data, pattern):
    facts = hsitools.info(next((real_data / "files").glob(pattern)))
    *plain, corner, first, flagged = CUBES[pattern]
    assert [facts[key] for key in ("width", "height", "bands", "crs")] == plain
    assert (facts["transform"] and tuple(facts["transform"][2::3])) == pytest.approx(corner, abs=1e-3)
    assert (facts["wavelengths_nm"] and facts["wavelengths_nm"][0]) == pytest.approx(first, abs=1e-3)
    assert list(facts["bad_band_reasons"].values()).count("flagged in the file") == flagged


@pytest.mark.parametrize("pattern", OTHERS)
def test_files_that_are_no_cube(real_data, pattern):
    with pytest.raises(HsiError, match=OTHERS[pattern]):
        hsitools.info(next((real_data / "files").glob(pattern)))
