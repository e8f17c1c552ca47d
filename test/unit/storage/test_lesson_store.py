"""Transactions, undo and file permissions of `LessonStore`."""

import shutil
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_files import get_sample_path

from ctx_perception.common.lessons import Changeset, Lesson, LessonKind, Measurement
from ctx_perception.common.support_set import Appearance
from ctx_perception.storage.lesson_store import LessonStore

NORMALIZED_BOX = (0.1, 0.2, 0.3, 0.4)

words = st.sampled_from(["whisk", "'); DROP TABLE lessons; --", "007"]) | st.text(min_size=1)
numbers = st.floats(-1e3, 1e3, width=32)
vectors = st.lists(numbers, min_size=1, max_size=4).map(lambda values: np.array(values, np.float32))
measurements = st.builds(
    Measurement, st.dictionaries(words, numbers), st.dictionaries(words, st.tuples(numbers, numbers))
)
lessons = st.builds(
    Lesson,
    st.just(LessonKind.OBJECT),
    words,
    st.booleans(),
    st.just(NORMALIZED_BOX),
    context=st.tuples(words),
    appearance=st.builds(Appearance, st.just("encoder"), *[vectors] * 6),
) | st.builds(
    Lesson,
    st.just(LessonKind.RELATION),
    words,
    st.booleans(),
    st.just(NORMALIZED_BOX),
    st.just(NORMALIZED_BOX),
    measurement=measurements,
    classes=st.none() | st.tuples(words, words),
    corrects=st.booleans(),
    weak=st.booleans(),
)


@settings(max_examples=40)
@given(st.lists(lessons | st.sampled_from(["undo", "forget", "reopen", "purge"]), max_size=12))
def test_store_matches_reference_undo_stack(operations):
    undo_stack = [[]]  # The active lessons after each changeset.
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "memory.db")
        store = LessonStore(path)
        for operation in [*operations, "reopen"]:
            if operation == "reopen":
                store.close()
                store = LessonStore(path)
            if operation == "purge":
                store.purge_lessons()
                undo_stack = undo_stack[-1:]
                assert store.count_inactive_lessons() == 0
            with store.open_transaction():
                if operation == "undo":
                    assert (store.undo_last_changeset() is not None) == (len(undo_stack) > 1)
                    undo_stack = undo_stack[:-1] or undo_stack
                elif operation == "forget":
                    retracted_ids = frozenset(lesson.id for lesson in undo_stack[-1][::2])
                    store.add_changeset(Changeset("forget", retracted_ids=retracted_ids))
                    undo_stack.append(undo_stack[-1][1::2])
                elif isinstance(operation, Lesson):
                    store.add_changeset(Changeset(operation.word, (operation,)))
                    undo_stack.append([*undo_stack[-1], operation])
            np.testing.assert_equal(list(map(asdict, store.load_active_lessons())), list(map(asdict, undo_stack[-1])))
        store.close()


def test_exception_rolls_back_transaction(memory):
    lesson = Lesson(LessonKind.OBJECT, "whisk", True, NORMALIZED_BOX)
    with closing(LessonStore(memory)) as store:
        with pytest.raises(KeyError), store.open_transaction():
            store.add_changeset(Changeset("this is a whisk", (lesson,)))
            raise KeyError
        assert store.load_active_lessons() == []


def test_new_file_has_owner_only_permissions(tmp_path):
    path = tmp_path / "new directory" / "what? #1.db"
    LessonStore(path).close()
    assert path.stat().st_mode & 0o077 == 0
    assert path.stat().st_size > 0


def test_world_readable_file_is_restricted_to_owner_on_open(memory):
    shutil.copyfile(get_sample_path(4), memory)
    memory.chmod(0o644)
    LessonStore(memory).close()
    assert memory.stat().st_mode & 0o777 == 0o600
