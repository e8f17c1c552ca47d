"""Reading of COCO, Visual Genome and Open Images annotations."""

import json

import numpy as np
import pytest
from synthetic_dataset import IMAGE_COUNT, write_dataset

from ctx_perception.common import images
from ctx_perception.errors import InputError
from ctx_perception.training import datasets

BLANK_IMAGE = np.zeros((100, 200, 3), np.uint8)
EXPECTED_OBJECTS = [("cup", (20, 20, 100, 70))]


@pytest.mark.parametrize("filename", ["objects.json", "train-annotations-bbox.csv"])
def test_format_yields_same_objects_as_coco(tmp_path, filename):
    write_dataset(tmp_path)
    coco_images = datasets.read_dataset(tmp_path).images
    assert len(coco_images) == IMAGE_COUNT
    for actual, expected in zip(datasets.read_dataset(tmp_path / filename).images, coco_images, strict=True):
        assert actual.path == expected.path
        assert [name for name, _ in actual.objects] == [name for name, _ in expected.objects]
        np.testing.assert_allclose([box for _, box in actual.objects], [box for _, box in expected.objects])


@pytest.mark.parametrize(
    ("content", "expected_message"), [("{", "cannot be read"), ("{}", "'categories' is missing"), ("[]", "none of")]
)
def test_invalid_annotation_file_is_rejected(tmp_path, content, expected_message):
    (tmp_path / "annotations.json").write_text(content)
    with pytest.raises(InputError, match=expected_message):
        datasets.read_dataset(tmp_path)


def test_reader_accepts_semicolons_and_numeric_strings_and_rejects_nan(tmp_path):
    images.write_image(tmp_path / "a.png", BLANK_IMAGE)
    (tmp_path / "class-descriptions.csv").write_text("/m/1;Cup\n")
    table = "imageid; LabelName; XMin; XMax; YMin; YMax; IsGroupOf\na; /m/1; .1; .5; .2; .7; 0.0\n\na;/m/1;0;1;0;1;1.0"
    (tmp_path / "boxes.csv").write_text(table)
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "Cup", "split": "Novel "}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": ["20", "20", "80", "50"]}],
    }
    (tmp_path / "annotations.json").write_text(json.dumps(coco))
    for filename in ("boxes.csv", "annotations.json"):
        assert datasets.read_dataset(tmp_path / filename).images[0].objects == EXPECTED_OBJECTS
    assert datasets.read_dataset(tmp_path).novel_classes == {"cup"}
    (tmp_path / "boxes.csv").write_text(table.replace(".5", "NaN"))
    with pytest.raises(InputError, match=r"NaN.* is not four numbers"):
        datasets.read_dataset(tmp_path / "boxes.csv")


def test_reader_resolves_ambiguous_image_paths_and_negative_box_sizes(tmp_path):
    for filename in ("day/1.jpg", "night/1.jpg", "night/1.png", "2.jpg", "masks/2.png", "3.webp"):
        images.write_image(tmp_path / filename, BLANK_IMAGE)
    annotated_filenames = ["day/1.jpg", "C:\\photos\\night\\1.jpg", "2.jpeg", "3.webp"]
    expected_filenames = ["day/1.jpg", "night/1.jpg", "2.jpg", "3.webp"]
    annotation = {"category_id": 1.0, "bbox": [100, 70, -80, -50], "iscrowd": "0"}
    coco = {
        "images": [{"id": image_id, "file_name": filename} for image_id, filename in enumerate(annotated_filenames)],
        "categories": [{"id": 1, "name": "cup"}],
        "annotations": [{"image_id": str(image_id), **annotation} for image_id in range(len(annotated_filenames))],
    }
    (tmp_path / "annotations.json").write_text(json.dumps(coco))
    assert [(image.path, image.objects) for image in datasets.read_dataset(tmp_path).images] == [
        (tmp_path / filename, EXPECTED_OBJECTS) for filename in expected_filenames
    ]


def test_reader_accepts_decimal_commas_and_ignores_resource_fork(tmp_path):
    images.write_image(tmp_path / "a.png", BLANK_IMAGE)
    (tmp_path / "class-descriptions.csv").write_text("/m/1;Cup\n")
    (tmp_path / "annotations-bbox.csv").write_text("ImageID;LabelName;XMin;XMax;YMin;YMax\na;/m/1;0,1;0,5;0,2;0,7")
    (tmp_path / "._annotations-bbox.csv").write_bytes(b"\0\5\26\7\xff")
    assert datasets.read_dataset(tmp_path).images[0].objects == EXPECTED_OBJECTS
