"""Ranks the images of a directory by a description (Section 4.2 of the grounding paper)."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from ctx_perception.common import boxes, defaults
from ctx_perception.common.lessons import LessonKind
from ctx_perception.detection.factory import get_detector_version, load_detector
from ctx_perception.folders import image_files
from ctx_perception.folders.detection_cache import CacheEntry, open_detection_cache
from ctx_perception.folders.image_query import ImageQuery
from ctx_perception.inference.devices import select_device
from ctx_perception.knowledge.knowledge_base import KnowledgeBase
from ctx_perception.language import lambda_terms
from ctx_perception.scene import Image, SceneObject
from ctx_perception.storage.lesson_store import LessonStore

MIN_NEAR_MISS_SCORE = 0.05


@dataclass(frozen=True)
class SearchHit:
    """An image that matches, or nearly matches, a query.

    Attributes:
        photo: Path of the image file.
        matches: The objects that determine `score`, in the original image's pixel coordinates.
        size: (width, height) of the original image.
    """

    photo: Path
    score: float
    matches: list[SceneObject]
    size: tuple[int, int]


@dataclass(frozen=True)
class SearchResults:
    """The ranked results of a search.

    Attributes:
        logic: The query's lambda term as text.
        searched: Number of readable images.
        examined: Number of those that were cache misses.
        hits: Images that satisfy the query, in descending score order.
        near_misses: Other images with a score of at least MIN_NEAR_MISS_SCORE, in descending score order.
    """

    logic: str
    searched: int
    examined: int
    hits: list[SearchHit]
    near_misses: list[SearchHit]


def search(
    folder: str | Path,
    sentence: str,
    memory: str | Path | None = None,
    detector: str = defaults.DEFAULT_DETECTOR,
    device: str = defaults.DEFAULT_DEVICE,
    preset: str = defaults.DEFAULT_PRESET,
    starter: bool = True,
    grounding: str = defaults.DEFAULT_GROUNDING,
    excluded_directory: Path | None = None,
) -> SearchResults:
    """Rank the images below the directory `folder` by how well they match `sentence`.

    `excluded_directory` is skipped. The other arguments are those of `Perceiver`. Models load only on a cache miss.

    Raises:
        PerceptionError: The sentence, the directory, the memory file or a model cannot be used.
    """
    directory, memory = Path(folder).expanduser(), memory or defaults.get_default_memory_path()
    image_paths = image_files.list_image_files(directory, excluded_directory)
    model_version = get_detector_version(detector)
    get_detector = functools.cache(lambda: load_detector(detector, select_device(device)))
    with (
        closing(LessonStore(memory, read_only=True)) as store,
        open_detection_cache(directory) as cache,
        ExitStack() as exit_stack,
    ):
        cache.prune_entries(image_paths)
        if (classes := cache.get_classes(model_version)) is None:
            cache.add_classes(model_version, classes := get_detector().classes)
        knowledge_base = KnowledgeBase(store, grounding, starter, lambda: frozenset(classes))
        query = ImageQuery(sentence, knowledge_base.vocabulary, knowledge_base.lexicon)

        # Few-shot detection is slow, so it runs only if the query has a class name with object lessons.
        object_lessons = [lesson for lesson in knowledge_base.vocabulary.lessons if lesson.kind is LessonKind.OBJECT]
        includes_taught = any(lesson.word in query.class_names for lesson in object_lessons)
        if includes_taught:
            lessons_hash = hashlib.sha256(" ".join(lesson.id for lesson in object_lessons).encode()).hexdigest()
            model_version += f" {preset} {lessons_hash}"

        @functools.cache
        def get_detection_function() -> Callable[[Image], list[SceneObject]]:
            if not includes_taught:
                return lambda image: get_detector()(image).objects
            from ctx_perception.perceiver import Perceiver

            perceiver = exit_stack.enter_context(Perceiver(memory, detector, device, read_only=True, preset=preset))
            return lambda image: perceiver.observe(image).objects

        hits_by_satisfaction: dict[bool, list[SearchHit]] = {True: [], False: []}
        searched_count = cache_miss_count = 0
        for path in tqdm(image_paths, "Searching", unit="image", disable=None, delay=0.5):
            file_status = path.stat()
            entry_version = f"{model_version} {file_status.st_size} {file_status.st_mtime_ns}"
            if (entry := cache.get_entry(path, includes_taught, entry_version)) is None:
                if (image := image_files.try_read_image(path)) is None:
                    continue
                entry = CacheEntry.from_image(image, get_detection_function()(image))
                cache.put_entry(path, includes_taught, entry_version, entry)
                cache_miss_count += 1
            searched_count += 1
            if query.can_match(entry.objects):
                is_satisfied, score, matched_objects = query.evaluate_scene(scene := entry.to_scene())
                if is_satisfied or score >= MIN_NEAR_MISS_SCORE:
                    matches = [boxes.rescale_object(match, scene.size, entry.size) for match in matched_objects]
                    hits_by_satisfaction[is_satisfied].append(SearchHit(path, score, matches, entry.size))
    hits, near_misses = (sorted(group, key=lambda hit: -hit.score) for group in hits_by_satisfaction.values())
    return SearchResults(lambda_terms.to_text(query.term), searched_count, cache_miss_count, hits, near_misses)
