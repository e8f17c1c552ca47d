"""The grounding paper's method, compared with its equations evaluated independently on the pixels."""

import numpy as np
import pytest
import skimage.color
from helpers import contains_point, find_peak

from ctx_perception.common.lessons import FULL_IMAGE_BOX, Lesson, LessonKind
from ctx_perception.grounding import reference_method
from ctx_perception.grounding.methods import REFERENCE_METHOD
from ctx_perception.knowledge.vocabulary import Vocabulary
from ctx_perception.scene import Scene, SceneObject

TRAJECTOR, LANDMARK = SceneObject((10, 40, 50, 70)), SceneObject((90, 30, 130, 90))
FEATURE_NAMES = ["L", "a", "b", "column", "row"]


def make_image(seed):
    """Return noise with a tinted trajector, at the working resolution so that each pixel is one sample."""
    image = np.random.default_rng(seed).integers(60, 200, (120, 160, 3), np.uint8)
    image[make_mask(TRAJECTOR)] //= np.array([2, 2, 1], np.uint8)
    return image


def make_mask(scene_object):
    x1, y1, x2, y2 = scene_object.box
    mask = np.zeros((120, 160), bool)
    mask[y1:y2, x1:x2] = True
    return mask


def compute_pixel_features(image):
    """Return (height, width, 5) features in the order of `FEATURE_NAMES`, with positions relative to the center."""
    rows, columns = np.indices(image.shape[:2])
    return np.dstack([skimage.color.rgb2lab(image[..., ::-1]), columns - 79.5, rows - 59.5])


def learn_concept(kind, scene_features, landmark=None):
    """Return the concept learned from one example of `TRAJECTOR` in each scene."""
    measurements = (features.measure_object(TRAJECTOR, landmark) for features in scene_features)
    lessons = [Lesson(kind, "zorp", True, FULL_IMAGE_BOX, measurement=measurement) for measurement in measurements]
    return Vocabulary(lessons, method=REFERENCE_METHOD).get_concept(kind, "zorp")


def assert_moments_match(gaussian, feature_indices, samples):
    np.testing.assert_allclose(gaussian.mean[feature_indices], samples.mean(axis=0), rtol=0.02, atol=0.2)
    np.testing.assert_allclose(gaussian.variance[feature_indices], samples.var(axis=0), rtol=0.03)


@pytest.fixture
def scene_features():
    return [reference_method.ReferenceSceneFeatures(Scene(make_image(seed), [])) for seed in (0, 1)]


def test_object_features_are_mean_over_box_or_mask(scene_features):
    left_half = SceneObject(TRAJECTOR.box, mask=np.array([[True, False]]))
    lookup_feature = scene_features[0].make_feature_lookup([TRAJECTOR, left_half], None)
    pixel_features = compute_pixel_features(make_image(0))
    expected = [pixel_features[40:70, 10:x2].mean(axis=(0, 1)) for x2 in (50, 30)]
    np.testing.assert_allclose(np.transpose(list(map(lookup_feature, FEATURE_NAMES))), expected, atol=0.2)


def test_algorithm_1_fits_object_pixels_and_environment_pixels(scene_features):
    concept = learn_concept(LessonKind.ATTRIBUTE, scene_features)
    pixel_features = np.array([compute_pixel_features(make_image(seed)) for seed in (0, 1)])
    feature_indices = list(map(reference_method.ATTRIBUTE_SPACE.names.index, FEATURE_NAMES))
    mask = make_mask(TRAJECTOR)
    assert_moments_match(concept.gaussian, feature_indices, pixel_features[:, mask].reshape(-1, 5))
    assert_moments_match(concept.environment, feature_indices, pixel_features[:, ~mask].reshape(-1, 5))


def test_algorithm_2_fits_landmark_differences_and_their_squares(scene_features):
    concept = learn_concept(LessonKind.RELATION, scene_features[:1], LANDMARK)
    pixel_features = compute_pixel_features(make_image(0))
    deltas = pixel_features - pixel_features[make_mask(LANDMARK)].mean(axis=0)
    for prefix, values in (("delta", deltas), ("squared", deltas**2)):
        feature_indices = [reference_method.RELATION_SPACE.names.index(f"{prefix}_{name}") for name in FEATURE_NAMES]
        assert_moments_match(concept.gaussian, feature_indices, values[make_mask(TRAJECTOR)])
        assert_moments_match(concept.environment, feature_indices, values[~make_mask(TRAJECTOR)])


def test_response_follows_equation_15_with_negative_exponent(scene_features):
    concept = learn_concept(LessonKind.ATTRIBUTE, scene_features)
    mean, std = concept.gaussian.mean, concept.gaussian.variance**0.5
    environment_mean, environment_std = concept.environment.mean, concept.environment.variance**0.5
    divergences = (
        np.log(environment_std / std) + (std**2 + (mean - environment_mean) ** 2) / (2 * environment_std**2) - 0.5
    )
    queries = np.random.default_rng(0).normal(mean, 0.1 * std, (20, len(mean)))
    exponents = concept.compute_ranking_score(
        dict(zip(reference_method.ATTRIBUTE_SPACE.names, queries.T, strict=True)).get
    )
    np.testing.assert_allclose(exponents, -(((np.abs(queries - mean) / std) @ divergences) ** 2), rtol=1e-6)
    field = scene_features[0].compute_field(concept)
    assert field.max() == 1
    assert contains_point(TRAJECTOR.box, find_peak(field))


def test_relation_membership_is_mean_response_over_trajector(scene_features):
    concept = learn_concept(LessonKind.RELATION, scene_features, LANDMARK)
    expected = scene_features[0].compute_field(concept, LANDMARK)[make_mask(TRAJECTOR)].mean()
    assert expected > 0
    assert scene_features[0].compute_memberships(concept, [TRAJECTOR], LANDMARK) == pytest.approx([expected])
