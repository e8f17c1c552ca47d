"""Keeps the vocabulary consistent with the lesson store."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.common.lessons import Lesson, LessonKind
from ctx_perception.common.support_set import Appearance
from ctx_perception.errors import StoreError
from ctx_perception.grounding import methods
from ctx_perception.grounding.starter_vocabulary import load_starter_vocabulary
from ctx_perception.knowledge import capacity_limits
from ctx_perception.knowledge.vocabulary import Vocabulary
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.scene import Box, Image, Scene, SceneObject
from ctx_perception.storage.lesson_store import LessonStore

logger = logging.getLogger(__name__)


class KnowledgeBase:
    """Commits changes to the store, derives the vocabulary from it, and then notifies subscribers. Not thread-safe.

    Args:
        grounding: Name of the grounding method.
        starter: Whether to include the starter vocabulary. It exists only for the default method's features.
        get_detector_classes: Returns the class names that the lexicon has in addition to the taught names.
    """

    def __init__(
        self,
        store: LessonStore,
        grounding: str,
        starter: bool,
        get_detector_classes: Callable[[], frozenset[str]] = frozenset,
    ) -> None:
        self._store, self._get_detector_classes = store, get_detector_classes
        self._method = methods.get_grounding_method(grounding)
        self._starter = load_starter_vocabulary() if starter and self._method is methods.DEFAULT_METHOD else {}
        self._subscribers: list[Callable[[], None]] = []
        self._measured_lessons: dict[str, Lesson] = {}
        self._unsaved_appearances: dict[tuple[str, str], Appearance] = {}
        self._data_version, self._encoder_name = store.get_data_version(), ""
        self._embedded_vocabulary: Vocabulary | None = None
        self.vocabulary = Vocabulary([], method=self._method)
        self.vocabulary = self._build_vocabulary()

    @property
    def detector_classes(self) -> frozenset[str]:
        return self._get_detector_classes()

    @property
    def lexicon(self) -> Lexicon:
        return self.vocabulary.get_lexicon(self.detector_classes)

    def add_subscriber(self, on_change: Callable[[], None]) -> None:
        """Call `on_change` after each commit. It must not raise, since the change cannot be rolled back."""
        self._subscribers.append(on_change)

    def refresh_vocabulary(self) -> None:
        """Load the changes that other processes have committed."""
        if (data_version := self._store.get_data_version()) != self._data_version:
            self.vocabulary, self._data_version = self._build_vocabulary(), data_version

    @contextmanager
    def open_transaction(self) -> Iterator[LessonStore]:
        """Apply the block's writes to both the store and the vocabulary, or to neither.

        The block holds the database's write lock, so it must not run inference or wait for the network.

        Raises:
            InputError: The change would exceed a capacity limit.
            StoreError: The change could not be committed.
        """
        with self._store.open_transaction():
            yield self._store
            vocabulary = self._build_vocabulary()
            capacity_limits.check_capacity(self.vocabulary.lessons, vocabulary.lessons)
        self.vocabulary = vocabulary
        for on_change in self._subscribers:
            on_change()

    def embed_missing_examples(self, encoder_name: str, embed_box: Callable[[Image, Box, str], Appearance]) -> None:
        """Give every object lesson features from `encoder_name`, by embedding its stored image where it has none.

        A lesson lacks them if it was renamed, or taught with another preset or release. Progress survives a failure.
        """
        if encoder_name != self._encoder_name:
            self._encoder_name, self._embedded_vocabulary = encoder_name, None
        if self.vocabulary is self._embedded_vocabulary:
            return
        if self._embedded_vocabulary is None:
            self.vocabulary = self._build_vocabulary()
        lessons = [
            lesson for lesson in self.vocabulary.lessons if lesson.kind is LessonKind.OBJECT and not lesson.appearance
        ]
        if lessons:
            logger.info("Embedding %d stored examples with the encoders %s.", len(lessons), encoder_name)
            self._embedded_vocabulary = None
            for lesson in lessons:
                image = self._load_image(lesson)
                self._save_appearance(lesson, embed_box(image, _to_pixels(lesson.normalized_box, image), lesson.word))
            self.vocabulary = self._build_vocabulary()
        self._embedded_vocabulary = self.vocabulary

    def _save_appearance(self, lesson: Lesson, appearance: Appearance) -> None:
        key = lesson.id, self._encoder_name
        self._unsaved_appearances[key] = appearance
        with suppress(StoreError):  # With a read-only store, the lesson is embedded again at the next start.
            with self._store.open_transaction():
                self._store.add_appearance(lesson.id, appearance)
            del self._unsaved_appearances[key]

    def _build_vocabulary(self) -> Vocabulary:
        lessons = list(map(self._complete_lesson, self._store.load_active_lessons(self._encoder_name)))
        self._measured_lessons = {lesson.id: lesson for lesson in lessons if lesson.measurement}
        inactive_names = self._store.list_inactive_object_names()
        return Vocabulary(lessons, inactive_names, self._method, self._starter, self.vocabulary)

    def _complete_lesson(self, lesson: Lesson) -> Lesson:
        """Return `lesson` with its unsaved appearance, or with a measurement that the grounding method can use."""
        if appearance := self._unsaved_appearances.get((lesson.id, self._encoder_name)):
            return replace(lesson, appearance=appearance)
        if lesson.id in self._measured_lessons:
            return self._measured_lessons[lesson.id]
        return lesson if self._method.can_use_lesson(lesson) else self._measure_lesson(lesson)

    def _measure_lesson(self, lesson: Lesson) -> Lesson:
        """Measure a lesson from the other grounding method or an older release again, on its stored image."""
        image = self._load_image(lesson)
        features = self._method.scene_features_class(Scene(image, []))
        if lesson.weak:
            return replace(lesson, measurement=features.measure_image_center())
        trajector = SceneObject(_to_pixels(lesson.normalized_box, image))
        landmark = SceneObject(_to_pixels(lesson.landmark, image)) if lesson.landmark else None
        return replace(lesson, measurement=features.measure_object(trajector, landmark))

    def _load_image(self, lesson: Lesson) -> Image:
        jpeg = self._store.load_image_jpeg(lesson.id)
        if jpeg is None:
            raise StoreError(
                f'"{lesson.word}" in {self._store.path} was learned from a data set by the other grounding'
            )
        return images.decode_image(jpeg, f'the stored image of "{lesson.word}"')


def _to_pixels(normalized_box: Box, image: Image) -> Box:
    return boxes.as_box(np.multiply(normalized_box, image.shape[1::-1] * 2))
