"""Measures few-shot learning of pseudowords on real images.

    python -m benchmarks.words DATA [--tuning] [--grounding paper]

DATA contains coco_scenes, colour_web and dtd. Each result is the AUC of the yes/no score on held-out examples in the
odd images. Words are taught and queried in sentences, without the starter vocabulary.
"""

from __future__ import annotations

import argparse
import itertools
import json
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.language import read_jsonl
from ctx_perception.common import boxes, defaults, images
from ctx_perception.folders.weak_lessons import teach_folder
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Status
from ctx_perception.scene import Array, Box, Image

MIN_BOX_SIZE_PX = 16
PAIRS_PER_IMAGE = 6
MAX_QUERIES_PER_CLASS = 60
LABELED_DATASETS = (("colour_web", "colour"), ("dtd", "texture"))


class Case(NamedTuple):
    """An image and its detections: the subject, labeled "cup", and for a relation the landmark, labeled "bowl"."""

    image: Image
    detections: list[tuple[str, Box]]


class WordLearner(NamedTuple):
    """Teaches and scores `claim`: by sentences, or from an image directory if `memory_path` is given."""

    perceiver: Perceiver
    claim: str
    memory_path: Path | None = None
    grounding: str = defaults.DEFAULT_GROUNDING

    def teach_cases(self, cases: Sequence[Case]) -> None:
        """Teach each of `cases` as a positive example of `claim`."""
        if self.memory_path:
            with tempfile.TemporaryDirectory() as directory:
                for index, case in enumerate(cases):
                    images.write_image(Path(directory, f"{index}.png"), case.image)
                teach_folder(directory, self.claim, self.memory_path, starter=False, grounding=self.grounding)
            return
        for case in cases:
            self.perceiver.observe(case.image, detections=case.detections)
            assert self.perceiver.hear(f"the cup is {self.claim}").status is Status.LEARNED

    def score_case(self, case: Case) -> float:
        """Return the score of the yes/no question whether `claim` holds in `case`."""
        self.perceiver.observe(case.image, detections=case.detections)
        return self.perceiver.hear(f"is the cup {self.claim}").score


def compute_mean_auc(learner: WordLearner, cases: Sequence[Case], labels: Array, shots: int, draws: int) -> float:
    """Return the AUC, averaged over `draws` random support sets of `shots` examples.

    Args:
        labels: For each case, 1 if it is positive, 0 if negative and -1 if ambiguous.
    """
    rng, auc_scores = np.random.default_rng(0), []
    for _ in range(draws):
        positives, negatives = (rng.permutation(np.flatnonzero(labels == value)) for value in (1, 0))
        learner.teach_cases([cases[row] for row in positives[:shots]])
        query_rows = [*positives[shots:][:MAX_QUERIES_PER_CLASS], *negatives[:MAX_QUERIES_PER_CLASS]]
        auc_scores.append(roc_auc_score(labels[query_rows], [learner.score_case(cases[row]) for row in query_rows]))
        learner.perceiver.hear("forget zorp")
    return round(float(np.mean(auc_scores)), 3)


def load_relation_cases(directory: Path, parity: int) -> tuple[list[Case], dict[str, Array]]:
    """Return pairs of COCO boxes from the image ids of `parity`, and each relation's labels by a geometric rule."""
    coco, rng = json.loads((directory / "annotations.json").read_text(encoding="utf-8")), np.random.default_rng(0)
    boxes_by_image = defaultdict(list)
    for annotation in coco["annotations"]:
        x, y, width, height = annotation["bbox"]
        if min(width, height) > MIN_BOX_SIZE_PX and annotation["image_id"] % 2 == parity:
            boxes_by_image[annotation["image_id"]].append((x, y, x + width, y + height))
    cases = []
    for image_record in (record for record in coco["images"] if len(boxes_by_image[record["id"]]) > 1):
        image, image_boxes = (
            images.read_image(directory / "images" / Path(image_record["file_name"]).name),
            boxes_by_image[image_record["id"]],
        )
        pairs = [
            (first, second)
            for first in image_boxes
            for second in image_boxes
            if boxes.compute_iou_matrix([first], [second]) < 0.8
        ]
        for row in rng.permutation(len(pairs))[:PAIRS_PER_IMAGE]:
            cases.append(Case(image, list(zip(("cup", "bowl"), pairs[row], strict=True))))
    trajector, landmark = (boxes.as_array([case.detections[role][1] for case in cases]) for role in (0, 1))
    dx, dy = (boxes.compute_centers(trajector) - boxes.compute_centers(landmark)).T
    trajector_area, landmark_area = boxes.compute_areas(trajector), boxes.compute_areas(landmark)
    overlap_size = np.minimum(trajector[:, 2:], landmark[:, 2:]) - np.maximum(trajector[:, :2], landmark[:, :2])
    overlap, mean_size = overlap_size.clip(0).prod(axis=1), (trajector_area**0.5 + landmark_area**0.5) / 2
    gap = np.linalg.norm(overlap_size.clip(None, 0), axis=1) / mean_size
    relative_distance = np.hypot(dx, dy) / [np.hypot(*case.image.shape[:2]) for case in cases]
    is_supported = (
        (trajector[:, 3] > landmark[:, 1])
        & (trajector[:, 3] < boxes.compute_centers(landmark)[:, 1])
        & (trajector_area < landmark_area)
    )
    return cases, {
        "left": trajector[:, 2] < landmark[:, 0],
        "right, by angle": dx > np.abs(dy),
        "above": trajector[:, 3] < landmark[:, 1],
        "below, by angle": dy > np.abs(dx),
        "inside": overlap > 0.9 * trajector_area,
        "around": overlap > 0.9 * landmark_area,
        "near": gap < 0.25,
        "near, in image coordinates": np.where(relative_distance > 0.25, 0, np.where(relative_distance < 0.15, 1, -1)),
        "far": gap > 1.5,
        "bigger": trajector_area > 2 * landmark_area,
        "beside": (gap < 0.7)
        & (np.abs(dx) > 2 * np.abs(dy))
        & (overlap / trajector_area + overlap / landmark_area < 0.3),
        "on": is_supported & (overlap_size[:, 0] > 0.7 * (trajector[:, 2] - trajector[:, 0])),
    }


def load_labeled_cases(directory: Path, key: str, parity: int | None) -> tuple[list[Case], dict[str, Array]]:
    """Return whole images with their central region as the subject, and a mask of the cases for each label."""
    rows = read_jsonl(directory / "labels.jsonl")[slice(None) if parity is None else slice(parity, None, 2)]
    loaded_images = (images.read_image(directory / row["image"]) for row in rows)
    cases = [Case(image, [("cup", boxes.expand_box((0, 0, *image.shape[1::-1]), -0.2))]) for image in loaded_images]
    labels = np.array([row[key] for row in rows])
    return cases, {str(label): labels == label for label in np.unique(labels)}


def evaluate_words(
    learner: WordLearner, cases: list[Case], labels_by_word: dict[str, Array], shots: int, draws: int
) -> dict[str, float]:
    """Return the mean AUC of each word that has enough positive cases, and the mean over those words."""
    usable_labels = {
        name: labels.astype(int) for name, labels in labels_by_word.items() if (labels == 1).sum() >= shots + 2
    }
    auc_scores = {
        name: compute_mean_auc(learner, cases, labels, shots, draws) for name, labels in usable_labels.items()
    }
    return auc_scores | {"mean": round(float(np.mean(list(auc_scores.values()))), 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the even images")
    parser.add_argument("--grounding", choices=defaults.GROUNDING_METHODS, default=defaults.DEFAULT_GROUNDING)
    parser.add_argument("--draws", type=int, default=10, help="number of random support sets for each word")
    arguments = parser.parse_args()
    parity, draws = int(not arguments.tuning), arguments.draws
    with tempfile.TemporaryDirectory() as directory:
        memory_path, grounding = Path(directory, "memory.db"), arguments.grounding
        with Perceiver(memory_path, preset=defaults.LIGHT_PRESET, starter=False, grounding=grounding) as perceiver:
            auc_scores = evaluate_words(
                WordLearner(perceiver, "zorp of the bowl"),
                *load_relation_cases(arguments.data / "coco_scenes", parity),
                3,
                draws,
            )
            print("relations from 3:", json.dumps(auc_scores), flush=True)
            learners = {
                "spoken": WordLearner(perceiver, "zorp"),
                "from a directory": WordLearner(perceiver, "zorp", memory_path, grounding),
            }
            # Half of a dataset has too few images per word for ten shots.
            runs = [(1, parity), (3, parity), *([] if arguments.tuning else [(10, None)])]
            for (name, key), (shots, run_parity), method in itertools.product(LABELED_DATASETS, runs, learners):
                auc_scores = evaluate_words(
                    learners[method], *load_labeled_cases(arguments.data / name, key, run_parity), shots, draws
                )
                print(f"{key} from {shots}, {method}:", json.dumps(auc_scores), flush=True)


if __name__ == "__main__":
    main()
