"""Tells the HDF5 products apart by the groups that they hold."""

from hsitools import Scene
from hsitools.io.readers import first_file, is_hdf5, open_hdf5
from hsitools_sensors.emit import open_emit
from hsitools_sensors.neon import open_neon
from hsitools_sensors.prisma import open_prisma
from hsitools_sensors.tanager import open_tanager


def open_hdf5_product(path: str, variable: str | None) -> Scene | None:
    file = first_file([path])
    if not file or not is_hdf5(file):
        return None
    with open_hdf5(file) as root:
        for open_product in (open_emit, open_prisma, open_tanager, open_neon):
            if scene := open_product(file, root, variable):
                return scene
    return None
