import gzip
import hashlib
import io
import multiprocessing
import os
import pickle
import struct
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from torchvision import datasets

from dflnet.data import _download
from dflnet.data._cache import cache_folder
from dflnet.data.cifar10 import Cifar10
from dflnet.data.mnist import FashionMnist, Mnist
from dflnet.errors import InputError, SettingError
from dflnet.progress import silent
from tests.support.programs import lacking

DEBIAN = FashionMnist.debian
IMAGES = np.random.default_rng(0).integers(0, 256, (12, 28, 28), dtype=np.uint8)
COLOURED = np.random.default_rng(1).integers(0, 256, (12, 3, 32, 32), dtype=np.uint8)
LABELS = np.arange(12, dtype=np.uint8) % 10


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def batch(number):
    rows = slice(2 * number, 2 * number + 2)
    return pickle.dumps({"data": COLOURED[rows].reshape(2, -1), "labels": LABELS[rows].tolist()})


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"cifar-10-batches-py/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


PLAIN = {
    "train-images-idx3-ubyte": idx(IMAGES[:10]),
    "train-labels-idx1-ubyte": idx(LABELS[:10]),
    "t10k-images-idx3-ubyte": idx(IMAGES[10:]),
    "t10k-labels-idx1-ubyte": idx(LABELS[10:]),
}
PACKED = {f"{name}.gz": gzip.compress(content) for name, content in PLAIN.items()}
BATCHES = {f"data_batch_{number + 1}": batch(number) for number in range(5)}
CIFAR = {**BATCHES, "test_batch": batch(5), "batches.meta": pickle.dumps({"label_names": list("abcdefghij")})}
CIFAR_ARCHIVE = {"cifar-10-python.tar.gz": tar(CIFAR)}


def sums(files):
    return [(name, hashlib.md5(content).hexdigest()) for name, content in files.items()]


def put(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def assert_is_what_was_written(data, images=IMAGES[:, None]):
    for part, rows in ((data.train, slice(10)), (data.test, slice(10, None))):
        np.testing.assert_array_equal(part.inputs, images[rows], strict=True)
        np.testing.assert_array_equal(part.labels, LABELS[rows].astype(np.int64), strict=True)
    assert data.classes == 10


class Mirror(BaseHTTPRequestHandler):
    """Serves each file under /good/, and fails in one way under each other folder."""

    def do_GET(self):
        _, how, name = self.path.split("/")
        self.server.requests.append(name)
        content = (PACKED | CIFAR_ARCHIVE)[name]
        if how == "missing":
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if how == "stalled":
            self.server.closing.wait()
        elif how == "good":
            self.server.open.wait()
            self.wfile.write(content)
        else:
            self.wfile.write(content[:10] if how == "cut" else content[::-1])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Takes the place of every real mirror, in every test here."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.requests, server.closing, server.open = [], threading.Event(), threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.open.set()
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(FashionMnist, "debian", (DEBIAN[0], cache_folder() / "not-installed"))
    for source in (datasets.MNIST, datasets.FashionMNIST):
        monkeypatch.setattr(source, "mirrors", [f"{server.url}/good/"])
        monkeypatch.setattr(source, "resources", sums(PACKED))
    for name, value in {
        "url": f"{server.url}/good/cifar-10-python.tar.gz",
        "tgz_md5": sums(CIFAR_ARCHIVE)[0][1],
        "train_list": sums(BATCHES),
        "test_list": sums(CIFAR)[5:6],
        "meta": datasets.CIFAR10.meta | {"md5": sums(CIFAR)[6][1]},
    }.items():
        monkeypatch.setattr(datasets.CIFAR10, name, value)
    threading.Thread(target=server.serve_forever, args=(0.005,)).start()
    yield server
    server.closing.set()
    server.open.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("kind", "layout", "files"),
    [
        (FashionMnist, "FashionMNIST/raw", PLAIN),
        (FashionMnist, ".", PACKED),
        (Mnist, "MNIST/raw", PACKED),
        (Mnist, ".", {name.replace("-idx", ".idx"): content for name, content in PLAIN.items()}),
        (Cifar10, "cifar-10-batches-py", CIFAR),
        (Cifar10, ".", CIFAR),
        (Cifar10, ".", CIFAR_ARCHIVE),
    ],
)
def test_files_under_root_are_found_and_left_alone(tmp_path, server, kind, layout, files):
    root = tmp_path / "root"
    put(root / layout, files)
    before = sorted(root.rglob("*"))
    assert_is_what_was_written(kind(root=root).load(silent), COLOURED if kind is Cifar10 else IMAGES[:, None])
    assert (sorted(root.rglob("*")), server.requests) == (before, [])


def test_a_root_that_lacks_the_files_is_not_replaced_by_the_cache_or_a_download(tmp_path, cache, server):
    put(cache / "fashion_mnist", PACKED)
    put(tmp_path / "other/MNIST/raw", PACKED)
    put(tmp_path / "partial", dict(list(PACKED.items())[:3]))
    for name in ("other", "partial", "absent"):
        with pytest.raises(SettingError, match=rf"root: .*{name} .*t10k-labels-idx1-ubyte\.gz"):
            FashionMnist(root=tmp_path / name).load(silent)
    assert server.requests == []


def test_files_dropped_into_the_cache_are_used_and_noted_if_they_are_not_the_published_ones(cache, server):
    put(cache / "fashion_mnist", PACKED)
    for _ in range(2):
        data = FashionMnist().load(silent)
        assert_is_what_was_written(data)
        assert "does not hold the published Fashion-MNIST" in data.notes[0]
    assert server.requests == []


def test_debians_package_gives_the_published_fashion_mnist(monkeypatch):
    if not DEBIAN[1].is_dir():
        lacking(DEBIAN[0])
    monkeypatch.setattr(FashionMnist, "debian", DEBIAN)
    data = FashionMnist().load(silent)
    assert data.train.inputs.shape == (60_000, 1, 28, 28)
    assert np.bincount(data.test.labels).tolist() == [1000] * 10
    assert data.notes == ()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "train-images-idx3-ubyte.gz",
            PACKED["train-images-idx3-ubyte.gz"][:99],
            "cannot unpack .*train-images",
        ),
        ("train-images-idx3-ubyte.gz", b"<html>", "cannot unpack .*train-images"),
        ("train-images-idx3-ubyte", idx(IMAGES)[:99], "train-images-idx3-ubyte is cut short"),
        ("t10k-labels-idx1-ubyte", b"", "t10k-labels-idx1-ubyte is cut short"),
        ("t10k-labels-idx1-ubyte", idx(IMAGES), "not an IDX file"),
        ("t10k-labels-idx1-ubyte", idx(LABELS), "do not fit together"),
        ("t10k-labels-idx1-ubyte", idx(LABELS[10:] + 20), "do not fit together"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        Mnist(root=put(tmp_path, PACKED | {name: content})).load(silent)


@pytest.mark.parametrize("name", ["data_batch_3", "batches.meta"])
@pytest.mark.parametrize("packed", [False, True])
def test_nothing_is_unpickled_unless_every_cifar_file_has_its_checksum(tmp_path, monkeypatch, name, packed):
    files = CIFAR | {name: batch(0)}
    put(tmp_path, {"cifar-10-python.tar.gz": tar(files)} if packed else files)
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("a file was unpickled"))
    with pytest.raises(InputError, match=f"{name} in .* differs from the published one"):
        Cifar10(root=tmp_path).load(silent)


@pytest.mark.parametrize(
    ("content", "message"),
    [(tar(BATCHES), "lacks test_batch"), (tar(CIFAR)[:9999], "cut short")],
    ids=range(2),
)
def test_an_incomplete_cifar_archive_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        Cifar10(root=put(tmp_path, {"cifar-10-python.tar.gz": content})).load(silent)


@pytest.mark.parametrize(
    ("kind", "files"), [(FashionMnist, PACKED), (Mnist, PACKED), (Cifar10, CIFAR_ARCHIVE)]
)
def test_missing_data_is_downloaded_once_with_progress(server, kind, files):
    reports = []
    for _ in range(2):
        data = kind().load(lambda *report: reports.append(report))
        assert_is_what_was_written(data, COLOURED if kind is Cifar10 else IMAGES[:, None])
    assert server.requests == list(files)
    assert all((f"Downloading {name}", len(data), len(data)) in reports for name, data in files.items())


@pytest.mark.parametrize(
    ("how", "cause"),
    [("missing", "Not Found"), ("cut", "checksum"), ("wrong", "checksum"), ("stalled", "timed out")],
)
def test_a_failed_download_leaves_nothing_and_says_where_to_put_the_files(
    server, cache, monkeypatch, how, cause
):
    monkeypatch.setattr(datasets.FashionMNIST, "mirrors", [f"{server.url}/{how}/"])
    if how == "stalled":
        monkeypatch.setattr(_download, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(InputError, match=cause) as caught:
        FashionMnist().load(silent)
    assert all(part in str(caught.value) for part in [*PACKED, str(cache / "fashion_mnist"), DEBIAN[0]])
    assert [file.name for file in (cache / "fashion_mnist").iterdir()] == [".lock"]


def test_an_interrupted_download_goes_on_with_the_missing_files_at_the_next_mirror(
    server, cache, monkeypatch
):
    *there, missing = PACKED
    put(cache / "mnist", {name: PACKED[name] for name in there} | {f".{missing}.part": b"half"})
    monkeypatch.setattr(datasets.MNIST, "mirrors", [f"{server.url}/wrong/", f"{server.url}/good/"])
    assert_is_what_was_written(Mnist().load(silent))
    assert server.requests == [missing, missing]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_two_racing_processes_download_once(server):
    context = multiprocessing.get_context("fork")
    waiting = context.Event()

    def race():
        assert_is_what_was_written(
            Mnist().load(lambda task, *_: task.startswith("Waiting") and waiting.set())
        )

    server.open.clear()  # the first cannot finish until the second has had to wait
    racers = [context.Process(target=race, daemon=True) for _ in range(2)]
    for racer in racers:
        racer.start()
    assert waiting.wait(15)
    server.open.set()
    for racer in racers:
        racer.join(30)
    assert [racer.exitcode for racer in racers] == [0, 0]
    assert server.requests == list(PACKED)


def test_a_later_load_imports_no_torch(tmp_path):
    Mnist(root=put(tmp_path, PACKED)).load(silent)
    script = """import sys
from dflnet.data.base import Dataset
data = Dataset.model_validate({"kind": "mnist", "root": sys.argv[1]}).load(print)
print(data.train.inputs.sum(), "torch" in sys.modules)"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert output.split() == [str(IMAGES[:10].sum()), "False"]


def test_a_changed_file_is_noticed_even_with_its_old_size_and_time(tmp_path, cache):
    file = put(tmp_path, PLAIN) / "t10k-labels-idx1-ubyte"
    Mnist(root=tmp_path).load(silent)
    old = file.stat()
    while file.stat().st_ctime_ns == old.st_ctime_ns:  # the file system's clock is coarse
        file.write_bytes(idx(np.array([7, 7], np.uint8)))
        os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert Mnist(root=tmp_path).load(silent).test.labels.tolist() == [7, 7]
    assert len(list(cache.glob("decoded/*"))) == 1


def test_damage_anywhere_in_a_cache_entry_does_no_harm(tmp_path, cache):
    dataset = Mnist(root=put(tmp_path, PLAIN))
    notes = dataset.load(silent).notes
    (entry,) = cache.glob("decoded/*")
    good = entry.read_bytes()
    for where in [*range(0, 800, 7), *range(800, len(good), 499)]:
        for content in (good[:where], good[:where] + bytes([good[where] ^ 1]) + good[where + 1 :]):
            entry.write_bytes(content)
            data = dataset.load(silent)
            assert_is_what_was_written(data)
            assert data.notes == notes


def test_a_cache_that_cannot_be_written_stops_only_a_download(tmp_path, cache):
    cache.write_text("a file where the folder should be")
    assert_is_what_was_written(Mnist(root=put(tmp_path, PACKED)).load(silent))
    with pytest.raises(InputError, match=r"Not a directory.*set data\.dataset\.root"):
        Mnist().load(silent)


def test_the_cache_follows_the_environment(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache_folder() == cache
    monkeypatch.delenv("DFLNET_CACHE")
    assert cache_folder() == tmp_path / "xdg" / "dflnet"
