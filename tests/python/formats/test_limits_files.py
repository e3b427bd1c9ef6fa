import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import voxmill as vm
from oversized import CASES, COMMANDS, ome_xml, write_tiff, write_virtual
from past_limits import measure
from support import assert_same, refusal

import zarr


def assert_refused_cheaply(arguments, words):
    before = sorted(os.listdir())
    outcome = measure(*arguments)
    assert (outcome.status, outcome.output) == (1, ""), outcome.errors
    (line,) = outcome.errors.splitlines()
    assert line.startswith(f"voxmill: {arguments[1]}")
    assert words in line
    assert outcome.peak < 200 * 2**20
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused(case):
    make, name, words = CASES[case]
    make()
    if case == "hdf5_chunk" and (Path(__file__).parents[3] / ".deps/route").read_text() == "apt\n":
        words = "it may need a later HDF5"  # Debian's HDF5 knows no chunks of over 4 GiB.
    for verb, *rest in COMMANDS:
        assert_refused_cheaply([verb, name, *rest], words)


def test_an_assembly_of_endless_operators_is_refused():
    Path("a.cif").write_text(
        "data_a\n_pdbx_struct_assembly.id 1\n"
        "_pdbx_struct_assembly.details author_defined_assembly\n"
        "_pdbx_struct_assembly_gen.assembly_id 1\n_pdbx_struct_assembly_gen.asym_id_list A\n"
        "_pdbx_struct_assembly_gen.oper_expression '(1-20000000)'\n"
    )
    line = ("template", "a.cif", "out.mrc", "--voxel-size", 10)
    assert_refused_cheaply(line, "more operators than the limit of 1048576")


def test_xml_entities_stay_text_and_nothing_is_fetched():
    Path("other.txt").write_text("fetched")
    Path("other.dtd").write_text('<!ENTITY far "fetched">')
    nested = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
    doctype = (
        f'<!DOCTYPE OME SYSTEM "other.dtd" [<!ENTITY e0 "ha">{nested}'
        '<!ENTITY file SYSTEM "other.txt">]>'
    )
    channels = "".join(f'<Channel Name="&{name};"/>' for name in ("e9", "file", "far", "amp"))
    xml = ome_xml(channels + "<TiffData/>", doctype).replace('SizeC="1"', 'SizeC="4"')
    write_tiff(description=xml, pages=4)
    assert vm.open("a.tif").channel_names == ("&e9;", "&file;", "&far;", "&")


def test_only_elements_count_as_depth():
    shallow = """<!-- <a> --><![CDATA[<a>]]><?p <a> ?><a b=">" c='"'/><a></a>""" * 300
    deepest = "<a>" * 253 + "</a>" * 253  # OME, Image and Pixels add three levels.
    write_tiff(description=ome_xml(shallow + deepest))
    assert vm.open("a.tif").shape == (4, 4)
    write_tiff(description=ome_xml(f"{shallow}<a>{deepest}</a>"))
    assert "limit of 256" in refusal("info", "a.tif")


def test_virtual_datasets_that_share_their_sources_are_resolved_once():
    plane = np.arange(16, dtype="uint8").reshape(4, 4)
    with h5py.File("a.h5", "w") as file:
        file.update({f"8.{i}": plane for i in range(12)})
    for level in range(8):  # There are 12 ** 8 ways down.
        for i in range(12):
            write_virtual(f"{level}.{i}", [f"{level + 1}.{k}" for k in range(12)])
    assert_same(vm.open("a.h5::/0.0")[...], plane)


def test_too_many_sources_for_the_same_voxels_are_refused():
    with h5py.File("a.h5", "w") as file:
        file["data"] = np.ones((4, 4), "uint8")
    write_virtual("virtual", ["data"] * 20, part=np.s_[:3])
    assert "limit of 8" in refusal("stats", "a.h5::/virtual")


def test_no_tiff_is_written_that_could_not_be_read():
    zarr.create_array("long.zarr", shape=(2**20 + 1, 1, 1), dtype="uint8")
    assert "1048576" in refusal("convert", "long.zarr", "long.tif")
