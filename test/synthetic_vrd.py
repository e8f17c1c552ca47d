"""Small datasets in the Visual Relationship Detection (VRD) format."""

import json

import numpy as np

PREDICATES = ["on the left of", "hover over", "wear", "never used"]


def make_relation(predicate_index, x, y, class_indices=(0, 1)):
    """Return an annotation whose subject is centered at (x, y) and whose object is centered at (300, 300)."""
    subject_class, object_class = class_indices
    return {
        "predicate": predicate_index,
        "subject": {"category": subject_class, "bbox": [y - 20, y + 20, x - 20, x + 20]},
        "object": {"category": object_class, "bbox": [270, 330, 270, 330]},
    }


def write_annotations(directory, train_images, test_images):
    """Write a dataset in which each image is a list of relations, and return `directory`."""
    contents = {"predicates": PREDICATES, "objects": ["cup", "bowl", "person"]}
    for split, split_images in (("train", train_images), ("test", test_images)):
        contents[f"annotations_{split}"] = {f"{index}.jpg": relations for index, relations in enumerate(split_images)}
    for stem, content in contents.items():
        (directory / f"{stem}.json").write_text(json.dumps(content))
    return directory


def write_vrd_dataset(directory):
    """Write a dataset in which only the class labels distinguish "wear" from "on the left of"."""
    offsets = np.random.default_rng(0).integers(-25, 25, (30, 2)).tolist()
    relations_by_image = [
        [
            make_relation(0, 150 + x, 300 + y),
            make_relation(1, 300 + x, 150 + y),
            make_relation(2, 150 + x, 300 + y, (2, 1)),
        ]
        for x, y in offsets
    ]
    zero_shot_relation = make_relation(1, 300, 150, (1, 0))
    return write_annotations(
        directory, [*relations_by_image[:20], []], [*relations_by_image[20:], [zero_shot_relation]]
    )
