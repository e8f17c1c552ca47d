"""Listing and reading the image files of a directory."""

import os

from synthetic_images import RGB_IMAGE, encode_image

from ctx_perception.folders import image_files


def test_hidden_special_and_undecodable_files_are_skipped(tmp_path, caplog):
    expected_names = ["-rf.JPG", "a b.Jpeg", "caf\u00e9 [1].jpg", os.fsdecode(b"caf\xe9.jpg")]
    for name in [*expected_names, ".hidden.jpg"]:
        (tmp_path / name).write_bytes(encode_image(RGB_IMAGE, "JPEG"))
    for name in (".DS_Store", "._a b.Jpeg", "Thumbs.db", "notes.txt", "empty.png"):
        (tmp_path / name).touch()
    (tmp_path / "IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    (tmp_path / "directory.jpg").mkdir()
    os.mkfifo(tmp_path / "pipe.jpg")
    for link_name, target in {"broken.jpg": "absent", "loop.jpg": "loop.jpg", "again": "."}.items():
        (tmp_path / link_name).symlink_to(target)

    paths = image_files.list_image_files(tmp_path)
    assert [path.name for path in paths if image_files.try_read_image(path) is not None] == expected_names
    assert [record.args[0] for record in caplog.records] == ["IMG_1.HEIC", "empty.png"]
