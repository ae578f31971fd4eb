"""Which built-in reader a path is for, going by its first bytes; or what it is, if it is no raster."""

import re
from pathlib import Path

from hsitools.errors import HsiError
from hsitools.io.files.file import File, first_file, is_local, redact
from hsitools.io.formats import envi, tiff
from hsitools.io.formats.arrays import HDF5, Request, choose_variables
from hsitools.io.formats.envi_header import is_header
from hsitools.io.formats.gdal import gdal_opens, open_gdal
from hsitools.io.formats.npy import open_npy
from hsitools.scene import Scene

ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")
SELF_DESCRIBING = (*tiff.SIGNATURES, b"EHFA_HEADER_TAG", b"PCIDSK  ", b"\0\0\0\x0cjP  ", b"NITF0")
RASTERS = (*SELF_DESCRIBING, b"\x89PNG", b"\xff\xd8\xff", b"<VRTDataset")
VECTOR = "vector data (points or polygons), not a raster. It can be given as --labels or --mask"
NO_RASTER = {
    **dict.fromkeys((".shp", ".geojson", ".fgb", ".gml", ".kml"), VECTOR),
    **dict.fromkeys((".shx", ".dbf", ".cpg"), "part of a shapefile, which is vector data, not a raster"),
    ".prj": "the coordinate system of a shapefile or a raster, and holds no pixels",
    ".model": "a saved model, not a scene. Use it with `hsitools apply`",
    ".npz": "an archive of NumPy arrays. Save the cube by itself, with numpy.save",
}
UNLESS_GDAL_READS_IT = {
    ".gpkg": f"a GeoPackage of {VECTOR}",
    ".zip": "a zip archive. Name the scene inside it, as /vsizip/ARCHIVE.zip/SCENE.tif",
    ".gz": "compressed with gzip. Unpack it, or name it as /vsigzip/FILE.gz",
    ".xml": "XML metadata, and holds no pixels. Give the image that it describes",
    **dict.fromkeys((".csv", ".txt", ".json", ".xlsx"), "a table or text, not a raster"),
}


def open_path(path: str, request: Request) -> Scene:
    name = redact(path)
    suffix = Path(name).suffix.lower()
    folder = is_local(path) and Path(path).is_dir()
    if any(Path(path, marker).exists() for marker in ZARR_MARKERS) if folder else suffix == ".zarr":
        from hsitools.io.formats.zarr_store import open_zarr

        return open_zarr(path, request)
    if folder:
        return _open_folder(path, request)
    file = first_file([path])
    if not file:
        # GDAL also opens what is no file, such as NETCDF:"scene.nc":reflectance, and says why it cannot.
        if is_local(path) and not re.match(r"\w\w+:", path):
            raise HsiError(f"{name} does not exist. Check the path.")
        return open_gdal(path)
    if not file.size:
        raise HsiError(f"{name} is empty (0 bytes). Copy it again.")
    if suffix in NO_RASTER:
        raise HsiError(f"{name} is {NO_RASTER[suffix]}.")
    start = file.head(1024)
    if scene := _open_arrays(file, start, request):
        return scene
    if request.array or request.order:
        raise HsiError(f"{name} holds a single raster, so --variable has nothing to choose. Leave it out.")
    header = None
    if is_header(start) and suffix not in envi.DATA_SUFFIXES[1:]:
        header, file = file, envi.find_data(file)
        path, start = file.name if file.local and Path(file.name).exists() else file.path, file.head(16)
    elif suffix == ".hdr":
        kind = "an ESRI header" if re.search(rb"(?im)^\s*nrows\s", start) else "some other kind of header"
        raise HsiError(f"{name} is {kind}: ENVI's is plain text that starts with ENVI. Give the data file.")
    if not start.startswith(SELF_DESCRIBING):
        if not header and (suffix in envi.DATA_SUFFIXES or not re.fullmatch(r"\.[a-z]\w{1,3}", suffix)):
            header = envi.find_header(file)
        if header:
            return envi.open_envi(file, header, spectra=request.cube)
    try:
        return open_gdal(path, spectra=request.cube)
    except HsiError:
        if start.startswith(RASTERS) or gdal_opens(file):
            raise
    # Only our own reader says what is wrong with a header that GDAL refuses, or reads it all the same.
    if suffix not in UNLESS_GDAL_READS_IT and (header := envi.find_header(file)):
        return envi.open_envi(file, header, spectra=request.cube)
    raise _no_raster(path, suffix, start)


def _open_arrays(file: File, start: bytes, request: Request) -> Scene | None:
    if start.startswith(b"\x93NUMPY"):
        return open_npy(file, request)
    if HDF5 in (start[:8], start[512:520]):
        return _open_hdf5(file, request, matlab=start.startswith(b"MATLAB"))
    if start.startswith(b"MATLAB"):
        from hsitools.io.formats.matlab import open_matlab

        return open_matlab(file, request)
    if start.startswith((b"CDF\x01", b"CDF\x02")):
        from hsitools.io.formats.netcdf import open_netcdf3

        return open_netcdf3(file, request)
    return None


def _open_hdf5(file: File, request: Request, matlab: bool) -> Scene:
    from hsitools.io.formats.hdf5 import numeric_datasets, open_bare_hdf5, open_hdf5

    with open_hdf5(file) as root:
        if matlab:
            return open_bare_hdf5(file, root, request, matlab=True)
        shapes = numeric_datasets(root)
        key = choose_variables(file.name, shapes, request)[0]
        if "DIMENSION_LIST" not in root[key].attrs:
            return open_bare_hdf5(file, root, request)
        from hsitools.io.formats.netcdf import open_netcdf4

        return open_netcdf4(file, root, request)


def _open_folder(path: str, request: Request) -> Scene:
    from hsitools.io.formats.band_files import open_band_folder

    band = Request.parse(None, cube=False)
    if request.cube and (scene := open_band_folder(path, lambda file: open_path(file, band))):
        if request.array or request.order:
            raise HsiError(f"{path} holds band files, so --variable has nothing to choose. Leave it out.")
        return scene
    try:
        return open_gdal(path)
    except HsiError:
        raise HsiError(
            f"{path} is a folder, and neither a product that a reader knows nor a scene with a file for "
            "each band (B1.tif, B2.tif and so on). Name a file in it."
        ) from None


def _no_raster(path: str, suffix: str, start: bytes) -> HsiError:
    """What to say of a file that no reader opens."""
    name = redact(path)
    if start.startswith(envi.HDF4):
        return envi.hdf4_error(name)
    if suffix in UNLESS_GDAL_READS_IT:
        return HsiError(f"{name} is {UNLESS_GDAL_READS_IT[suffix]}.")
    if is_local(path) and (header := first_file([f"{path}.hdr", str(Path(path).with_suffix(".hdr"))])):
        return HsiError(
            f"{path} cannot be read, since {header.name} is not plain text that starts with ENVI."
        )
    return HsiError(
        f"{name} is not a raster of a known format, or is damaged. "
        "If it is ENVI data, put its .hdr file beside it."
    )
