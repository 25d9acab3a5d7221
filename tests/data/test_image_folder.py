import numpy as np
import pytest
from PIL import ExifTags, Image

from dflnet.data import _images, image_folder
from dflnet.data.image_folder import ImageFolder
from dflnet.errors import SettingError
from dflnet.progress import silent

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)
COLOUR = Image.fromarray(PIXELS)
GREY = Image.fromarray(PIXELS[..., 0])
SPLIT = ["train/cat/1.png", "train/dog/1.png", "test/dog/1.png"]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "images"


def put(root, names, image=COLOUR, **options):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / name, **options)


def load(root, **settings):
    return ImageFolder(path=root, **settings).load(silent)


@pytest.mark.parametrize(
    ("train", "test"), [("train", "test"), ("Training", "val"), ("seg_train", "seg_test")]
)
def test_both_splits_number_the_classes_alike(root, train, test):
    put(root, [f"{train}/cat/1.png", f"{train}/dog/1.PNG", f"{train}/dog/more/2.bmp", f"{test}/dog/1.png"])
    data = load(root)
    assert (data.classes, data.train.labels.tolist(), data.test.labels.tolist()) == (2, [0, 1, 1], [1])
    np.testing.assert_array_equal(data.test.inputs[0], PIXELS.transpose(2, 0, 1), strict=True)
    assert data.notes == ("Classes 0 to 1 stand for 'cat', 'dog'.",)


@pytest.mark.parametrize(
    "folders",
    [["bus", "train"], ["train/a", "train/b"], ["bus/x", "freight train/x"], ["test tube/x", "vial"]],
)
def test_without_a_test_split_a_fifth_of_each_class_is_held_out(root, folders):
    put(root, [f"{folder}/{number}.png" for folder in folders for number in range(5)])
    data = load(root)
    assert (data.train.labels.tolist(), data.test.labels.tolist()) == ([0] * 4 + [1] * 4, [0, 1])


@pytest.mark.parametrize(
    "splits", [("training_set", "test_set"), ("seg_train/seg_train", "seg_test/seg_test")]
)
def test_splits_beside_another_folder_are_not_taken_for_classes(root, splits):
    put(root, ["to_predict/1.png", *(f"{split}/{pet}/1.png" for split in splits for pet in ("cat", "dog"))])
    data = load(root)
    assert (data.classes, data.train.labels.tolist(), data.test.labels.tolist()) == (2, [0, 1], [0, 1])


def test_an_unlabelled_test_folder_gives_way_to_val(root):
    put(root, [*SPLIT[:2], "test/1.png", "val/cat/1.png"])
    data = load(root)
    assert data.test.labels.tolist() == [0]
    assert "'test/1.png'" in data.notes[0]


def test_stray_files_and_empty_folders_are_noted_and_hidden_ones_ignored(root):
    put(root, [*SPLIT, "train/.ipynb_checkpoints/1.png", "__MACOSX/train/1.png", "train/loose.png"])
    for name in ("train/cat/._1.png", ".DS_Store", "train/dog/Thumbs.db", "train/cat/notes.txt"):
        (root / name).write_text("no image")
    (root / "train/bird").mkdir()
    data = load(root)
    assert (data.classes, len(data.train)) == (2, 2)
    assert data.notes[0].endswith(": 'train/cat/notes.txt', 'train/loose.png'.")
    assert data.notes[1].endswith(": 'train/bird'.")


def test_a_grey_image_among_coloured_ones_gets_three_equal_channels(root):
    put(root, SPLIT)
    put(root, SPLIT[2:], GREY)
    data = load(root)
    assert np.array_equal(data.test.inputs[0], [PIXELS[..., 0]] * 3)
    assert "Grey" in data.notes[0] and "'test/dog/1.png'" in data.notes[0]


@pytest.mark.parametrize(
    "image", [GREY, GREY.convert("P"), GREY.convert("LA"), Image.fromarray(PIXELS[..., 0] * np.uint16(257))]
)
def test_grey_images_have_one_channel_however_they_were_saved(root, image):
    put(root, SPLIT, image)
    assert np.array_equal(load(root).test.inputs[0], [PIXELS[..., 0]])


def test_transparency_shows_as_white(root):
    put(root, SPLIT, Image.new("RGBA", (2, 2), (0, 0, 0, 0)))
    assert (load(root).train.inputs == 255).all()


@pytest.mark.parametrize("suffix", ["png", "tiff", "webp"])
def test_a_photograph_is_turned_upright(root, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    names = [name.replace("png", suffix) for name in SPLIT]
    put(root, names, COLOUR.transpose(Image.Transpose.ROTATE_90), exif=exif, lossless=True)
    assert np.array_equal(load(root).test.inputs[0], PIXELS.transpose(2, 0, 1))


def test_mixed_sizes_go_to_the_commonest_or_to_the_one_asked_for(root):
    put(root, SPLIT)
    put(root, SPLIT[:1], Image.new("RGB", (20, 30), (1, 2, 3)))
    data = load(root)
    assert np.array_equal(data.train.inputs[0], np.broadcast_to([[[1]], [[2]], [[3]]], (3, 4, 6)))
    assert "6×4: 'train/cat/1.png'" in data.notes[0]
    assert load(root, size=8).train.inputs.shape == (2, 3, 8, 8)


@pytest.mark.parametrize("kept", [0, 20, 70])
def test_every_unreadable_image_is_named(root, kept):
    put(root, SPLIT)
    for name in SPLIT[1:]:
        (root / name).write_bytes((root / name).read_bytes()[:kept])
    with pytest.raises(SettingError, match=r"cannot read 'train/dog/1\.png', 'test/dog/1\.png'"):
        load(root)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "No such file"),
        (["1.png"], "no class folder"),
        (["train/1.png", "train/2.png", "test/1.png"], "train has no class folder"),
        (["cat/1.png", "test/cat/1.png"], "none called 'train'"),
        (["cat/1.png", "cat/2.png"], "At least two"),
        ([*SPLIT, "test/Dog2/1.png"], "the training split lacks: 'Dog2'"),
    ],
)
def test_a_folder_that_is_no_dataset_is_refused(root, names, message):
    put(root, names)
    with pytest.raises(SettingError, match=message):
        load(root)


def test_a_link_to_a_folder_above_is_refused(root):
    put(root, SPLIT)
    (root / "train/cat/up").symlink_to(root)
    with pytest.raises(SettingError, match="links back"):
        load(root)


def test_past_the_limit_a_smaller_size_is_asked_for(root, monkeypatch):
    put(root, SPLIT)
    monkeypatch.setattr(_images, "MAX_BYTES", 100)
    with pytest.raises(SettingError, match="size: 3 images of 6×4 take 216 bytes"):
        load(root)


def test_a_large_folder_is_decoded_again_only_when_it_or_the_size_changes(root, monkeypatch):
    def decodes(**settings):
        tasks = []
        ImageFolder(path=root, **settings).load(lambda task, *_: tasks.append(task))
        return "Reading images" in tasks

    monkeypatch.setattr(image_folder, "CACHED_FROM_BYTES", 0)
    put(root, SPLIT)
    assert [decodes(), decodes(), decodes(size=3), decodes()] == [True, False, True, False]
    (root / "test/dog").rename(root / "test/cat")
    assert load(root).test.labels.tolist() == [0]
