"""Decides whether a sentence must wait for the search for taught objects."""

from __future__ import annotations

from ctx_perception.common.lessons import LessonKind
from ctx_perception.common.ports import SceneSource
from ctx_perception.knowledge.knowledge_base import KnowledgeBase
from ctx_perception.language import lambda_terms, semantics
from ctx_perception.language.lambda_terms import Role, Term
from ctx_perception.language.semantics import Act
from ctx_perception.language.term_analysis import LESSON_ACTS, extract_prerequisite_term, iter_statements, unpack_act
from ctx_perception.scene import Scene


def ensure_still_image_is_searched(scene: Scene, source: SceneSource) -> Scene:
    """Return `scene`, after the search that a lesson on a still image has deferred."""
    return (source.search_latest_frame() or scene) if scene.stamp is None and not scene.complete else scene


def ensure_fresh_scene(
    scene: Scene, source: SceneSource, term: Term, stamp: float | None, has_box: bool, knowledge_base: KnowledgeBase
) -> Scene | None:
    """Return `scene`, or a newer scene if it may lack a taught object that `term` refers to.

    May block until a full-frame search completes. Returns None if the camera then has no scene.

    Args:
        stamp: Timestamp of the frame that the sentence refers to, or None for the latest frame.
        has_box: Whether the user gave the box that "this" refers to.
    """
    if not (has_box and _is_naming_lesson(term)):
        scene = ensure_still_image_is_searched(scene, source)
    act = unpack_act(term)[0]
    if semantics.THIS in lambda_terms.iter_constants(term) and (act in LESSON_ACTS or stamp is not None):
        return scene
    vocabulary, lexicon = knowledge_base.vocabulary, knowledge_base.lexicon
    if scene.revision != vocabulary.support_set.revision:
        scene = source.get_scene() or scene
    referenced_labels = {
        label
        for word in lambda_terms.iter_constants(extract_prerequisite_term(term))
        for label in lexicon.get_denotation(word.name)
    }
    required_labels = referenced_labels.intersection(vocabulary.list_taught_words(LessonKind.OBJECT))
    if act not in (Act.COUNT, Act.FIND_ALL):
        required_labels -= {scene_object.label for scene_object in scene.objects}
    needs_complete_scene = required_labels or act in (Act.IDENTIFY, Act.DESCRIBE_SCENE)
    return source.search_latest_frame() if needs_complete_scene and not scene.complete else scene


def _is_naming_lesson(term: Term) -> bool:
    """Return whether `term` only says which names "this" has or lacks, which needs no other object's label."""
    act, arguments = unpack_act(term)
    return (
        act is Act.TEACH
        and set(lambda_terms.iter_constants(arguments[0])) == {semantics.THIS}
        and all(statement.word.role is Role.NOUN for statement in iter_statements(arguments[1]))
    )
