"""Every call that changes a file goes wrong in turn, by tests/faults/faults.cpp, in a tiny job of
each command. Pass -s to see the counts."""

import os
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from faulty import Run
from support import ome, run
from writers import JOBS, SEARCH, Job, contents, pieces_of, read_tree, save_inputs, write_tree

REASONS = {"once": "Input/output error", "full": "No space left on device"}
NO_EXCHANGE = ["zarr", "tiff", "into", "other levels", "parts", "csv"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("faults"))
        save_inputs()
        return Path.cwd()


@pytest.fixture(autouse=True)
def at_home(home, in_own_folder, monkeypatch):
    """A search records its inputs' full paths and times, so those stay in one place."""
    monkeypatch.chdir(home)
    shutil.rmtree("out", ignore_errors=True)
    inputs = read_tree("in")
    yield
    assert read_tree("in") == inputs


class CleanRun:
    """A job without faults: the files before each step and after the last, and each one's calls."""

    def __init__(self, job, exchange=True):
        job.prepare()
        self.job, self.exchange = job, exchange
        self.trees, self.calls = [read_tree("out")], []
        write_tree("out", self.trees[0])
        for words in job.steps():
            done = Run(words, exchange=exchange).end()
            assert done.status == 0, done.errors
            self.trees.append(read_tree("out"))
            self.calls.append(done.calls())
        self.old, self.new = (pieces_of(self.trees[i], job.pieces) for i in (0, -1))
        assert self.old != self.new
        assert not [name for name in self.trees[-1] if re.search(r"\.(partial|tmp)", name)]

    def assert_old_or_new(self, tree):
        now = pieces_of(tree, self.job.pieces)
        for name in {*self.old, *self.new, *now}:
            if now.get(name) in (self.old.get(name), self.new.get(name)):
                continue
            assert name not in now, f"{name} is neither old nor new"
            if self.job.pieces == "levels":
                assert not name.endswith("/0")  # one that changes shape is unlisted meanwhile
                continue
            # Between two renames, the old one waits in the folder of unfinished output.
            assert not self.exchange, f"{name} is gone"
            start = f"{name}.partial/old-0"
            aside = {name + key[len(start) :]: tree[key] for key in tree if key.startswith(start)}
            aside.pop(f"{name}.from")
            assert pieces_of(aside, "outputs") == {name: self.old[name]}

    def assert_recovers(self, step):
        """Runs the same command again. Parts are run again only if `finish` asks for that."""
        steps = self.job.steps()
        for words in steps[step:]:
            done = Run(words, exchange=self.exchange).end()
            if words[0] == "finish" and done.status != 0:
                assert re.search("missing|complete already", done.complaint())
                done = [Run(words, exchange=self.exchange).end() for words in steps][-1]
            assert done.status == 0, done.errors
        tree = read_tree("out")
        assert contents(tree) == contents(self.trees[-1])
        assert not [name for name in tree if ".partial" in name]


def outline(tree):
    """Without markers the next run clears what is staged, so only its folders' names can matter."""
    if any("/done/" in name for name in tree):
        return tree
    return {name: tree[name] for name in tree if not re.search(r"\.partial/[^/]+/", name)}


def inject(clean, step, at, fault, recovered):
    """Returns the calls after the one that was hit."""
    job, call = clean.job, clean.calls[step][at][0]
    write_tree("out", clean.trees[step])
    done = Run(job.steps()[step], fault, at, clean.exchange).end()
    calls = [each[0] for each in done.calls()]
    assert calls[at] == f"!{call}"
    tree = read_tree("out")
    clean.assert_old_or_new(tree)
    if fault == "kill":
        assert done.status == -signal.SIGKILL
    elif done.status == 0:
        assert call not in ("write", "sync", "syncfs")
        assert pieces_of(tree, job.pieces) == pieces_of(clean.trees[step + 1], job.pieces)
    else:
        assert re.search(f"^voxmill: .*out\\b.*{REASONS[fault]}", done.complaint())
    if outline(tree) not in recovered:
        recovered.append(outline(tree))
        clean.assert_recovers(step)
    return calls[at + 1 :]


def sweep(job, exchange):
    clean = CleanRun(job, exchange)
    recovered = list(clean.trees)
    counts = Counter()
    differs = exchange  # up to the first swap, it is the same sweep without
    for step, calls in enumerate(clean.calls):
        for at, (call, path, other) in enumerate(calls):
            differs = differs or "old-or-new" in other
            faults = ["once"] if differs else []
            for fault in faults:
                try:
                    later = inject(clean, step, at, fault, recovered)
                except AssertionError as error:
                    raise AssertionError(f"{fault}, step {step}, {at}: {call} {path}") from error
                counts[fault] += 1
                # A full disk is one failure, unless a write falls short or more room is asked for.
                if fault == "once" and (call == "write" or set(later) - {"remove", "close"}):
                    faults += [] if call in ("remove", "lock") else ["full"]
                # A kill before a call that shows no change is one before the next.
                if fault == "once" and call not in ("close", "sync", "syncfs", "lock"):
                    faults.append("kill")
    assert counts["full"] > 0
    print(dict(counts, recoveries=len(recovered) - len(clean.trees)))


@pytest.mark.parametrize("name", JOBS)
def test_a_fault_at_every_call(name):
    sweep(JOBS[name], exchange=True)


@pytest.mark.parametrize("name", NO_EXCHANGE)
def test_a_fault_at_every_call_where_names_cannot_be_swapped(name):
    sweep(JOBS[name], exchange=False)


@pytest.mark.parametrize("name", JOBS)
def test_nothing_appears_before_it_is_on_the_disk(name):
    """This checks the order that a power cut would expose. A marker counts as output."""

    def is_below(path, folder):
        return f"{path}/".startswith(f"{folder}/")

    unsynced, unlisted, published = set(), set(), 0
    for calls in CleanRun(JOBS[name]).calls:
        for call, path, other in calls:
            if call == "write":
                unsynced.add(path)
            elif call in ("sync", "remove"):
                unsynced.discard(path)
                unlisted.discard(path)
            elif call == "syncfs":
                unsynced.clear()
                unlisted.clear()
            elif call in ("rename", "exchange"):
                moved = {each for each in unsynced if is_below(each, path)}
                if ".partial" not in other:
                    assert not moved
                    unlisted.add(os.path.dirname(other))
                    published += 1
                if "/done/" in other:
                    assert not [each for each in unsynced if "/new/" in each or "/scratch/" in each]
                unsynced = unsynced - moved | {other + each[len(path) :] for each in moved}
    assert published > 0
    assert not unlisted


READERS = {
    **{name: JOBS[name] for name in ("tiff", "plate", "preview", "template", "pick", "refine")},
    **{name: JOBS[name] for name in ("csv", "reverse-time")},
    "mrc": Job("convert in/b.mrc out/a.tif"),
    "ozx": Job("convert in/b.ozx out/a.tif"),
    "hdf5": Job("flatfield in/scan.nx out/a.tif"),
    "chunked hdf5": Job("flatfield in/chunked.nx out/a.tif"),
    "trackmate": Job("tracks convert in/cells.xml out/a.csv"),
    "match": Job(f"match in/tomo.mrc {SEARCH.format('out/found')} --tilts in/tilts.tlt"),
}


@pytest.mark.parametrize("name", READERS)
def test_an_input_shrinks_at_every_read(name):
    clean = CleanRun(READERS[name])
    (words,) = clean.job.steps()
    write_tree("out", clean.trees[0])
    reads = Run(words, "shrink", folder="in").end().calls()
    assert reads
    for at, (_, path, _) in enumerate(reads):
        write_tree("out", clean.trees[0])
        content, status = Path(path).read_bytes(), os.stat(path)
        try:
            done = Run(words, "shrink", at, folder="in").end()
            assert os.stat(path).st_size < len(content)
        finally:
            Path(path).write_bytes(content)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        tree = read_tree("out")
        if done.status == 0:
            assert contents(tree) == contents(clean.trees[-1]), (at, path)
        else:
            assert re.search(r"^voxmill: .*in/", done.complaint()), (at, path)
            clean.assert_old_or_new(tree)
            assert not [name for name in tree if ".partial" in name]
    print(f"{len(reads)} reads")


def last(calls, *kinds):
    return max(at for at, (call, *_) in enumerate(calls) if call in kinds)


@pytest.mark.parametrize("name", [name for name in JOBS if name != "match of two"])
def test_a_second_run_leaves_the_first_alone(name):
    clean = CleanRun(JOBS[name])
    for step, words in enumerate(clean.job.steps()):
        write_tree("out", clean.trees[step])
        first = Run(words, "stop", last(clean.calls[step], "write"))
        assert first.halt()
        second = Run(words, log="other log")
        waits = second.halt()
        assert first.end().status == 0, first.errors
        second.end()
        if name == "store":
            assert (waits, second.status) == (True, 0)
        else:
            assert re.search("another voxmill|or wait", second.complaint())
    assert contents(read_tree("out")) == contents(clean.trees[-1])


@pytest.mark.parametrize("name", ["zarr 2", "tiff", "plot"])
def test_two_runs_overlap_at_every_call(name):
    """The first waits at each call, the second gets halfway if it may, and they end in turn."""
    clean = CleanRun(JOBS[name])
    (words,), (calls,) = clean.job.steps(), clean.calls
    others = [word.replace("in/b.tif", "in/a.tif") for word in words]
    halfway = last(Run(others).end().calls(), "write")
    assert contents(read_tree("out")) == contents(clean.trees[0])
    outcomes = set()
    for at in range(len(calls)):
        write_tree("out", clean.trees[0])
        first = Run(words, "stop", at)
        assert first.halt()
        second = Run(others, "stop", halfway, log="other log")
        second.halt()
        outcomes.add((first.end().status, second.end().status))
        for done in (first, second):
            assert done.status == 0 or "another voxmill" in done.complaint(), at
        assert contents(read_tree("out")) == contents(clean.trees[0 if second.status == 0 else 1])
    assert outcomes >= {(0, 1), (1, 0)}
    assert (1, 1) not in outcomes
    print(f"{len(calls)} overlaps")


@pytest.mark.parametrize("name", ["zarr 2", "geff", "more levels", "region"])
def test_unfinished_output_that_is_removed_meanwhile_is_not_published(name):
    clean = CleanRun(JOBS[name])
    (words,), (calls,) = clean.job.steps(), clean.calls
    write_tree("out", clean.trees[0])
    made = [at for at, (call, path, _) in enumerate(calls) if call == "create" and "/new/" in path]
    first = Run(words, "stop", max(at for at in made if calls[at - 1][0] != "mkdir"))
    assert first.halt()
    shutil.rmtree(next(Path("out").rglob("*.partial")))
    assert "removed" in first.end().complaint()
    assert read_tree("out") == clean.trees[0]


def test_a_rename_that_fails_loses_no_part():
    clean = CleanRun(JOBS["parts"])
    finish, calls = clean.job.steps()[-1], clean.calls[-1]
    write_tree("out", clean.trees[-2])
    assert Run(finish, "once", last(calls, "rename")).end().status == 1
    run(*finish)
    assert read_tree("out") == clean.trees[-1]


def test_attributes_from_during_a_rebuild_stay():
    clean = CleanRun(JOBS["more levels"])
    write_tree("out", clean.trees[0])
    first = Run(clean.job.steps()[0], "stop", 0)
    assert first.halt()
    run("stats", "out/a.zarr", "--store", "--quantiles", 0.37)
    assert first.end().status == 0
    assert '"0.37"' in Path("out/a.zarr/zarr.json").read_text()
    assert len(ome("out/a.zarr")["multiscales"][0]["datasets"]) == 2
