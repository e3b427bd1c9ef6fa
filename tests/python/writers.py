"""A tiny job of each command that writes. It reads from in/ and writes to out/."""

import io
import json
import os
import shlex
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import matching_reference as reference
import numpy as np
import scans
import tifffile
import voxmill as vm
from graphs import small
from support import noise, run, save_zarr

import zarr

STACK = noise((2, 6, 10)) // 4


def save_inputs():
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", STACK, photometric="minisblack")
    # Its right half is fill, so a chunk that stayed from an older output would show.
    tifffile.imwrite("in/b.tif", STACK[::-1] * (np.arange(10) < 5), photometric="minisblack")
    vm.open("in/b.tif").write("in/b.mrc")
    vm.open("in/b.tif").write("in/b.zarr", levels=1)
    vm.open("in/b.tif").write("in/b.ozx", levels=1)
    save_plate("in/plate.zarr")
    keys = scans.keys_of((scans.DARK, 1), (scans.FLAT, 1), (scans.PROJECTION, 2))
    frames = scans.frames_for(keys, (6, 10))
    scans.save_nxtomo("in/scan.nx", frames, keys)
    scans.save_nxtomo("in/chunked.nx", frames, keys, chunks=(1, 6, 10))
    tomogram, particle = noise((10, 12, 12), "float32") / 100, reference.chiral_particle(7)
    tomogram[2:9, 2:9, 2:9] += 20 * particle
    for name, array in (("in/tomo.mrc", tomogram), ("in/particle.mrc", particle)):
        vm.asvolume(array.astype("float32"), scale=10, unit="angstrom").write(name)
    np.save("in/turns.npy", vm.rotation_set(90)[:4])
    Path("in/tilts.tlt").write_text("-30\n0\n30\n")
    run("match", "in/tomo.mrc", *SEARCH.format("in/found").split())
    os.link("in/tomo.mrc", "in/tomo2.mrc")
    small().write("in/cells.geff")
    small().write("in/cells.xml")
    for name, x in (("one", 1), ("two", 2)):
        vm.Tracks([1, 2], [(1, 2)], {"t": [0, 1], "y": [0, 1], "x": [x, 3]}).write(f"in/{name}.csv")
    vm.read_tracks("in/two.csv").write("in/two.geff")
    vm.asvolume(STACK, axes="tyx").write("in/two.zarr", levels=1)
    for name in ("one", "two"):
        run("tracks", "convert", f"in/{name}.csv", f"in/{name}-all.csv", "--format", "submission")


def save_plate(path, well="A/1", image="0"):
    plate = {
        "rows": [{"name": "A"}],
        "columns": [{"name": "1"}],
        "wells": [{"path": well, "rowIndex": 0, "columnIndex": 0}],
    }
    root = zarr.create_group(path, attributes={"ome": {"version": "0.5", "plate": plate}})
    about = {"ome": {"version": "0.5", "well": {"images": [{"path": image}]}}}
    root.create_group("A/1", attributes=about)
    vm.asvolume(STACK).write(f"{path}-image.zarr", levels=1)
    Path(f"{path}-image.zarr").rename(f"{path}/A/1/0")


def edit_level_0():
    zarr.open_array("out/a.zarr/0")[...] = STACK[::-1] * (np.arange(10) < 4)


def add_labels():
    vm.asvolume(STACK % 3).write("out/a.zarr/labels/cells")


def add_array():
    save_zarr("out/a.zarr", STACK, chunks=(2, 6, 5))


def add_neighbour():
    Path("out/a.geff/notes.txt").write_text("kept")


def copy_plate():
    shutil.copytree("in/plate.zarr", "out/a.zarr")


@dataclass
class Job:
    """`before` makes what is there already: commands, and functions."""

    command: str
    before: tuple = ()
    parts: int = 0
    pieces: str = "outputs"  # which change in one step: outputs, levels or files

    def steps(self):
        words = [*shlex.split(self.command), "--threads", "1", "--quiet"]
        if not self.parts:
            return [words]
        output = next(word for word in words if word.startswith("out/"))
        parts = [[*words, "--part", f"{i}/{self.parts}"] for i in range(self.parts)]
        return [*parts, ["finish", output]]

    def prepare(self):
        Path("out").mkdir()
        for step in self.before:
            step() if callable(step) else run(*shlex.split(step), "--threads", 1)


def replacing(command, old, new, *more, **options):
    """The command with `new` for {}, after the same with `old`."""
    return Job(command.format(new) + " --overwrite", (command.format(old), *more), **options)


SEARCH = "in/particle.mrc {} --rotations in/turns.npy --count 1"
MATCH = "match in/tomo.mrc " + SEARCH.format("out/found") + " --order {}"
HALVES = "convert in/{}.tif out/a.zarr --levels 1 --chunks 2,6,5 --shards none"
IMAGE = "convert in/a.tif out/a.zarr --levels {}"
TRACKS = "tracks convert in/{}.csv out/"

JOBS = {
    "zarr": replacing("convert in/{}.tif out/a.zarr --levels 2", "a", "b"),
    "zarr 2": replacing(HALVES + " --ome-version 0.4 --separator .", "a", "b"),
    "ozx": replacing("convert in/{}.tif out/a.ozx --levels 1", "a", "b"),
    "tiff": replacing("convert in/{}.tif out/a.tif", "a", "b"),
    "planes": replacing("convert in/{}.tif out/a/z{{z}}.tif --crop z=0:2 --codec zstd", "a", "b"),
    "mrc": replacing("convert in/{}.tif out/a.mrc", "a", "b"),
    "plate": Job("convert in/plate.zarr out/a.zarr --levels 1 --overwrite"),
    "jobs": replacing(HALVES + " --job-size 120", "b", "a"),
    "parts": replacing(HALVES, "a", "b", parts=2),
    "into": Job("convert in/b.tif out/a.zarr --into", (add_array,)),
    "labels": Job(
        "convert in/b.tif out/a.zarr/labels/cells --overwrite", (IMAGE.format(1),), pieces="levels"
    ),
    "more levels": Job(
        "pyramid out/a.zarr --levels 2", (IMAGE.format(1), add_labels), pieces="levels"
    ),
    "fewer levels": Job("pyramid out/a.zarr --levels 1", (IMAGE.format(2),), pieces="levels"),
    "other levels": Job(
        "pyramid out/a.zarr --levels 2 --factors 1,3,3", (IMAGE.format(2),), pieces="levels"
    ),
    "levels in parts": Job(
        "pyramid out/a.zarr --levels 2", (IMAGE.format(1),), parts=1, pieces="levels"
    ),
    "levels of a plate": Job("pyramid out/a.zarr --levels 2", (copy_plate,), pieces="levels"),
    "region": Job(
        "pyramid out/a.zarr --region x=0:10",
        (IMAGE.format(2) + " --chunks 2,6,3 --shards none", edit_level_0),
        pieces="files",
    ),
    "flatfield": replacing("flatfield in/scan.nx out/a.zarr --levels 1 {}", "--minus-log", ""),
    "preview": replacing("preview in/{}.tif out/a.png --size 16", "a", "b"),
    "plot": replacing("stats in/{}.tif --plot out/a.svg", "a", "b"),
    "store": Job("stats out/a.zarr --store --quantiles 0.37", (IMAGE.format(1),)),
    "template": replacing(
        "template in/particle.mrc out/a.mrc --mask out/mask.mrc --voxel-size {}", 20, 15
    ),
    "match": replacing(MATCH, 0, 1),
    "match in parts": replacing(MATCH, 0, 1, parts=1),
    "match of two": Job(
        "match in/tomo.mrc in/tomo2.mrc " + SEARCH.format("out/all") + " --order 1", pieces="files"
    ),
    "pick": replacing(
        "pick in/found out/a.star --report out/a.html --average out/a.mrc {}",
        "--count 1",
        "--min-score 9",
    ),
    "refine": replacing(
        "refine in/tomo.mrc in/particle.mrc in/found/picks.star out/a.star --order {}", 3, 1
    ),
    "geff": replacing(TRACKS + "a.geff", "one", "two", add_neighbour),
    "geffs": replacing("tracks convert in/{}-all.csv out/all", "one", "two"),
    "trackmate": replacing(TRACKS + "a.xml", "one", "two"),
    "csv": replacing(TRACKS + "a.csv", "one", "two"),
    "submission": replacing(TRACKS + "a.csv --format submission", "one", "two"),
    "ctc": replacing(TRACKS + "res --format ctc", "one", "two"),
    "reverse-time": Job("tracks reverse-time in/two.geff out/a.csv --image out/a.zarr --overwrite"),
}


def read_tree(folder, start=""):
    """Each file's content, and None for each folder."""
    tree = {}
    for entry in os.scandir(folder):
        if entry.is_dir():
            tree |= {start + entry.name: None} | read_tree(entry.path, f"{start}{entry.name}/")
        else:
            with open(entry.path, "rb", buffering=0) as file:
                tree[start + entry.name] = file.read()
    return tree


def write_tree(folder, tree):
    """Changes only what differs."""
    now = read_tree(folder)
    for name in sorted(now, reverse=True):
        if name not in tree or tree[name] != now[name]:
            (os.rmdir if now.pop(name) is None else os.unlink)(f"{folder}/{name}")
    for name in sorted(tree):
        path = f"{folder}/{name}"
        if name not in now:
            os.mkdir(path) if tree[name] is None else Path(path).write_bytes(tree[name])
        os.utime(path, (0, 0))  # a plan knows its input by the times


def contents(tree):
    """The files. An archive counts by its entries, as it also holds their times."""
    files = {name: content for name, content in tree.items() if content is not None}
    for name in [name for name in files if name.endswith(".ozx")]:
        with zipfile.ZipFile(io.BytesIO(files[name])) as archive:
            files[name] = {entry: archive.read(entry) for entry in archive.namelist()}
    return files


def pieces_of(tree, kind):
    """What a reader sees, in the pieces that must each be all old or all new."""
    files = {name: data for name, data in contents(tree).items() if ".partial" not in name}

    def below(folder):
        return {name: data for name, data in files.items() if f"{name}/".startswith(f"{folder}/")}

    if kind == "files":
        return files
    if kind == "outputs":
        return {top: below(top) for top in {name.split("/")[0] for name in files}}
    pieces = {}
    for name in (name for name in files if name.endswith("/zarr.json")):
        folder, ome = os.path.dirname(name), json.loads(files[name])["attributes"].get("ome", {})
        for level in ome["multiscales"][0]["datasets"] if "multiscales" in ome else ():
            pieces[f"{folder}/{level['path']}"] = level, below(f"{folder}/{level['path']}")
        for label in ome.get("labels", ()):
            pieces[f"{folder}/{label}"] = f"{folder}/{label}/zarr.json" in files
    return pieces
