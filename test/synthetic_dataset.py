"""A small detection dataset of colored shapes, in COCO, Visual Genome and Open Images formats, with word vectors."""

import csv
import json
import sys

import cv2
import numpy as np

from ctx_perception.common import images

KNOWN_CLASSES = [
    *("apple", "bed", "cup", "dog", "egg", "fan", "gate", "hat"),
    *("ink", "jam", "kite", "lamp", "map", "net", "oven"),
]
NOVEL_CLASSES = ["pen", "quilt", "rope", "soap dish", "apples"]
CLASS_NAMES = KNOWN_CLASSES + NOVEL_CLASSES
IMAGE_COUNT, IMAGE_WIDTH, IMAGE_HEIGHT = 22, 400, 80
SMALL_EPISODE_OPTIONS = [
    *("--min-photos", "3", "--ways", "3", "--queries", "1"),
    *("--validation-episodes", "4", "--validate-every", "5"),
]
"""Options of the train and evaluate commands that fit this dataset's size."""
HAS_GENSIM_BUILD = sys.version_info < (3, 14)


def write_dataset(directory):
    """Write the images, the annotations in each format and words.txt into `directory`, and return it."""
    objects_by_image = []
    for image_id, (image, objects) in enumerate(_generate_images()):
        images.write_image(directory / "some" / "where" / f"{image_id}.PNG", image)
        objects_by_image.append(objects)
    annotations = [(image_id, *record) for image_id, objects in enumerate(objects_by_image) for record in objects]
    _write_coco(directory, annotations)
    _write_visual_genome(directory, objects_by_image)
    _write_open_images(directory, annotations)
    _write_word_vectors(directory)
    return directory


def read_word_vectors(directory):
    """Return a function from a name to its unit vector, or None. Unlike Word2vec, it needs no gensim."""
    rows = map(str.split, (directory / "words.txt").read_text().splitlines()[1:])
    vectors = {word: np.array(values, float) for word, *values in rows}

    def get_vector(name):
        if not vectors.keys() >= set(name.split()):
            return None
        total = np.sum([vectors[word] for word in name.split()], axis=0)
        return total / np.linalg.norm(total)

    return get_vector


def _generate_images():
    """Yield each image with its (name, x, y, width, height) records. The last record is below the minimum box size."""
    rng = np.random.default_rng(0)
    colors = rng.integers(0, 256, (len(CLASS_NAMES), 2, 3)).tolist()
    base_groups = [KNOWN_CLASSES[offset::3] for offset in range(3)] * 4
    novel_groups = [[*NOVEL_CLASSES, "cup"], [*NOVEL_CLASSES, "dog", "bed"]] * 5
    for names in base_groups + novel_groups:
        image, objects = rng.integers(90, 130, (IMAGE_HEIGHT, IMAGE_WIDTH, 3), np.uint8), []
        for column, name in enumerate(names):
            class_index = CLASS_NAMES.index(name)
            square_color, circle_color = colors[class_index]
            x, y = 50 * column + 4, int(rng.integers(4, 30))
            image[y : y + 40, x : x + 40] = square_color
            cv2.circle(image, (x + 20, y + 20), 4 + class_index % 12, circle_color, cv2.FILLED)
            objects.append((name, x, y, 40, 40))
        yield image, [*objects, ("pen" if "pen" in names else "ink", 370, 10, 10, 10)]


def _write_coco(directory, annotations):
    """The last image record refers to a file that does not exist."""
    coco = {
        "images": [{"id": image_id, "file_name": f"{image_id}.PNG"} for image_id in range(IMAGE_COUNT + 1)],
        "categories": [
            {"id": name, "name": name, "split": "novel" if name in NOVEL_CLASSES else "base"} for name in CLASS_NAMES
        ],
        "annotations": [
            {"image_id": image_id, "category_id": name, "bbox": box} for image_id, name, *box in annotations
        ],
    }
    (directory / "annotations.json").write_text(json.dumps(coco))


def _write_visual_genome(directory, objects_by_image):
    records = [
        {
            "image_id": image_id,
            "objects": [{"names": [name.title()], **dict(zip("xywh", box, strict=True))} for name, *box in objects],
        }
        for image_id, objects in enumerate(objects_by_image)
    ]
    (directory / "objects.json").write_text(json.dumps(records))


def _write_open_images(directory, annotations):
    """The last row is a group annotation, which the reader must skip."""
    with (directory / "class-descriptions-boxable.csv").open("w", newline="") as file:
        csv.writer(file).writerows((f"/m/{index}", name.title()) for index, name in enumerate(CLASS_NAMES))
    rows = [("ImageID", "LabelName", "XMin", "XMax", "YMin", "YMax", "IsGroupOf")]
    for image_id, name, x, y, width, height in annotations:
        x_range, y_range = (x / IMAGE_WIDTH, (x + width) / IMAGE_WIDTH), (y / IMAGE_HEIGHT, (y + height) / IMAGE_HEIGHT)
        rows.append((image_id, f"/m/{CLASS_NAMES.index(name)}", *x_range, *y_range, 0))
    with (directory / "train-annotations-bbox.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([*rows, (0, "/m/0", 0, 1, 0, 1, 1)])


def _write_word_vectors(directory):
    """The vectors are orthonormal, except that "apples" is close to "apple"."""
    words = [*KNOWN_CLASSES, "pen", "quilt", "rope", "soap", "dish"]
    vectors = dict(zip(words, np.eye(len(words)), strict=True))
    vectors["apples"] = vectors["apple"] + 0.1
    lines = [f"{word} {' '.join(map(str, vector))}\n" for word, vector in vectors.items()]
    (directory / "words.txt").write_text(f"{len(lines)} {len(words)}\n{''.join(lines)}")
