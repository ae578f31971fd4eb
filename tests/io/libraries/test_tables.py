from pathlib import Path

import numpy as np
import pytest

from hsitools.errors import HsiError
from hsitools.io.libraries.open import is_library, read_library

GRASS, SOIL = [0.05, 0.06, 0.4], [0.15, 0.2, 0.25]
ROWS = "grass,0.05,0.06,0.4\nsoil,0.15,0.2,0.25\n"
COLUMNS = "500,0.05,0.15\n600,0.06,0.2\n800,0.4,0.25\n"
MICROMETRES = "0.5,0.05,0.15\n0.6,0.06,0.2\n0.8,0.4,0.25\n"


def read(text, name="table.csv"):
    Path(name).write_text(text, "utf-8")
    return read_library(name)


@pytest.mark.parametrize(
    "text",
    [
        "name,500,600,800\n" + ROWS,
        ",500,600,800\n" + ROWS,
        "Wavelength,500,600,800\n" + ROWS,
        "material,X500,X600,X800\n" + ROWS,
        "name,Wave_500,Wave_600,Wave_800\n" + ROWS,
        "name,0.5,0.6,0.8\n" + ROWS,
        "name,500 nm,600 nm,800 nm\n" + ROWS,
        "name,band 1 (500 nm),band 2 (600 nm),band 3 (800 nm)\n" + ROWS,
        "Field campaign,,,\n\nname,500,600,800\n" + ROWS + ",,,\nTotal,0.2,0.26,0.65\n",
        "name;500,0;600,0;800,0\ngrass;0,05;0,06;0,4\nsoil;0,15;0,2;0,25\n",
        "name,500,600,800\ngrass,5%,6%,40%\nsoil,15%,20%,25%\n",
        "id,name,500,600,800,year\n401,grass,0.05,0.06,0.4,2020\n402,soil,0.15,0.2,0.25,2021\n",
        "wavelength,grass,soil\n" + COLUMNS,
        "Wavelength (µm),grass,soil\n" + MICROMETRES,
        "Wellenlänge,grass,soil\n" + COLUMNS,
        "Wellenlänge,grass,soil\n" + MICROMETRES,
        ",grass,soil\n" + COLUMNS,
        "wavenumber,grass,soil\n20000,0.05,0.15\n16666.6667,0.06,0.2\n12500,0.4,0.25\n",
        '"","wl","grass","soil"\n"1",500,0.05,0.15\n"2",600,0.06,0.2\n"3",800,0.4,0.25\n',
        "band,wavelength,fwhm,grass,soil\n1,500,10,0.05,0.15\n2,600,10,0.06,0.2\n3,800,10,0.4,0.25\n",
        "wavelength,grass,wavelength,soil\n500,0.05,500,0.15\n600,0.06,600,0.2\n800,0.4,800,0.25\n",
        "nm\tgrass\tsoil\n" + COLUMNS.replace(",", "\t").replace(".", ","),
        "# nm grass soil\n" + COLUMNS.replace(",", "  "),
        "name,wavelength,reflectance\ngrass,500,0.05\ngrass,600,0.06\ngrass,800,0.4\n"
        "soil,500,0.15\nsoil,600,0.2\nsoil,800,0.25\n",
    ],
)
def test_every_layout_gives_the_same_library(text):
    library = read(text)
    assert library.names == ["grass", "soil"]
    np.testing.assert_allclose(library.wavelengths, [500, 600, 800])
    np.testing.assert_allclose(library.spectra, [GRASS, SOIL])
    assert is_library("table.csv")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (COLUMNS, ["spectrum 1", "spectrum 2"]),
        (MICROMETRES + "\n", ["spectrum 1", "spectrum 2"]),
        ("500,600,800\n0.05,0.06,0.4\n0.15,0.2,0.25\n", ["spectrum 1", "spectrum 2"]),
        ("wavelength,401,402\n" + COLUMNS, ["401", "402"]),
        ("wavelength,plot_401,plot_402\n" + COLUMNS, ["plot_401", "plot_402"]),
    ],
)
def test_spectra_with_no_names_or_with_numbers_for_names(text, names):
    library = read(text)
    assert library.names == names
    np.testing.assert_allclose(library.wavelengths, [500, 600, 800])
    np.testing.assert_allclose(library.spectra, [GRASS, SOIL])


def test_a_lone_spectrum_is_named_after_its_file():
    library = read("Wavelength,Reflectance (%)\n500,5\n600,6\n800,40\n", "grass.csv")
    assert (library.names, library.units) == (["grass"], "reflectance")
    np.testing.assert_allclose(library.spectra, [GRASS])


def test_other_numeric_columns_are_fields():
    bands = ",".join(map(str, range(400, 520, 10)))
    library = read(f"id,level_1,level_2,N_g_m2,2019,2020,{bands}\n" + f"7,1,2,1.5,3,4{',0.1' * 12}\n" * 2)
    assert list(library.fields) == ["id", "level_1", "level_2", "N_g_m2", "2019", "2020"]
    assert library.wavelengths.tolist() == list(range(400, 520, 10))


@pytest.mark.parametrize("mark", ",. '")
def test_thousands_in_headings(mark):
    library = read(f"name;980;990;1{mark}000;1{mark}010\ngrass;1;2;3;4\n")
    assert library.wavelengths.tolist() == [980, 990, 1000, 1010]


@pytest.mark.parametrize(
    ("headings", "centres"),
    [
        ("560;865;1,609;2,201", [560, 865, 1609, 2201]),
        ("865.5;1,250.5;1,609.0;2,201.5", [865.5, 1250.5, 1609, 2201.5]),
        ("865;1 250;1 609;2 201", [865, 1250, 1609, 2201]),
        ("0,560;0,865;1,609;2,201", [560, 865, 1609, 2201]),
    ],
)
def test_thousands_in_the_headings_of_few_bands(headings, centres):
    assert read(f"name;{headings}\ngrass;1;2;3;4\n").wavelengths.tolist() == centres


def test_a_row_of_classes_above_columns_is_a_field():
    assert read("wavelength,grass,soil\nclass,plant,bare\n" + COLUMNS).fields == {"class": ["plant", "bare"]}


def test_numbered_bands_have_no_wavelengths():
    library = read("name,band_2,band_3,band_7\n" + ROWS)
    assert library.wavelengths is None
    assert library.band_numbers.tolist() == [2, 3, 7]
    assert read("name,B8,B8A,B11\n" + ROWS).spectra.tolist() == [GRASS, SOIL]


@pytest.mark.parametrize("mark", ["", "NA", "nan", "#N/A", "-9999", "-1.23e34"])
def test_marks_for_a_missing_value(mark):
    spectra = read(f"name,500,600,800\ngrass,0.05,{mark},0.4\n").spectra
    np.testing.assert_array_equal(spectra, [[0.05, np.nan, 0.4]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,500,600,800\ngrass,0.05,O.06,0.4\n", "row 2, column 600: 'O.06' is not a number"),
        ("name;500;600;800\ngrass;1,250;1,300;4,000\n", "decimals or thousands"),
        ("name,500,600,800\ngrass,5%,0.06,0.4\n", "in percent"),
        ("name,500,600,800\n", "no spectra"),
        ("name,500,600,800\ngrass,,,\n", "Every value"),
        (",401,402\n" + COLUMNS, "could both be wavelengths"),
        ("wavelength,grass\n500,0.1\n6OO,0.2\n700,0.3\n800,0.3\n", "row 3: '6OO'"),
        ("nm,grass,nm,soil\n500,0.05,510,0.15\n600,0.06,700,0.2\n", "different wavelengths"),
        ("grass,0.05,0.04,0.4,0.3\nsoil,0.15,0.2,0.25,0.3\n", "no bands in it"),
        ("x,y,class\n500100,4400100,grass\n", "Name the columns"),
        ("wavelength,grass\n#REF!,0.1\n600,0.2\n700,0.3\n", "row 2: '#REF!'"),
        ("name,about 500,600,700,800\ngrass,1,2,3,4\n", "column 2: 'about 500'"),
        ("name,500,,700,800\ngrass,1,2,3,4\n", "column 3: ''"),
        ("name;500;600\ngrass;980;4.500\n", "decimals or thousands"),
        ("nm;grass\n950;0,1\n1.000;0,2\n", "thousands separator"),
        ("", "is empty"),
    ],
)
def test_bad_and_ambiguous_tables_are_refused(text, message):
    with pytest.raises(HsiError, match=message):
        read(text)


def test_classes_and_numbers():
    library = read(
        "name;Class;N;500;600\nb;soil;1,5;1;2\na;plant;;1;2\nb;soil;NA;1;2\nb (2);plant;-2;1;2\nc;;0;1;2\n"
    )
    assert library.classes()[1] == ["b", "a", "b (3)", "b (2)", "c"]
    index, names = library.classes("class")
    assert (index.tolist(), names) == ([0, 1, 0, 1, 2], ["soil", "plant", "c"])
    assert library.classes("name")[0].tolist() == [0, 1, 0, 2, 3]
    np.testing.assert_array_equal(library.numbers("N"), [1.5, np.nan, np.nan, -2, 0])
    with pytest.raises(HsiError, match=r"no field 'kind'. Its fields are: name, material, Class, N\."):
        library.classes("kind")
    with pytest.raises(HsiError, match=r"(?s)'soil' is not a number.*Its fields are"):
        library.numbers("Class")
