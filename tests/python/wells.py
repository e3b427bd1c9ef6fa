"""A plate of one row."""

import shutil

import voxmill as vm

import zarr


def save_wells(path, voxels, count, ome_version="0.5", levels=1):
    """Each well has one image of these voxels. Returns the images' keys."""

    def about(kind, content):
        if ome_version == "0.4":
            return {kind: content | {"version": "0.4"}}
        return {"ome": {"version": ome_version, kind: content}}

    plate = {
        "rows": [{"name": "A"}],
        "columns": [{"name": str(i)} for i in range(count)],
        "wells": [{"path": f"A/{i}", "rowIndex": 0, "columnIndex": i} for i in range(count)],
    }
    zarr_format = 2 if ome_version == "0.4" else 3
    root = zarr.create_group(path, zarr_format=zarr_format, attributes=about("plate", plate))
    layout = {"ome_version": ome_version, "levels": levels, "chunks": (4, 16, 16), "shards": None}
    vm.asvolume(voxels).write("field.zarr", **layout)
    for i in range(count):
        root.create_group(f"A/{i}", attributes=about("well", {"images": [{"path": "0"}]}))
        shutil.copytree("field.zarr", f"{path}/A/{i}/0")
    shutil.rmtree("field.zarr")
    return [f"A/{i}/0" for i in range(count)]
