"""An implementation of both camera ports with no models, for tests of the layers above them."""

import numpy as np

from ctx_perception.common.ports import Camera
from ctx_perception.common.support_set import Appearance, SupportSet
from ctx_perception.scene import Scene, SceneObject

IMAGE = np.full((120, 160, 3), 128, np.uint8)
CUP_BOX, BOWL_BOX = (20.0, 40.0, 60.0, 80.0), (100.0, 40.0, 140.0, 80.0)


def make_appearance(encoder_name):
    return Appearance(encoder_name, *np.ones((6, 2), np.float32))


class FakeCamera:
    """Shows a cup and a bowl. `on_call` is called with the method's name before each embedding and publication."""

    classes, failure_reason = frozenset({"cup", "bowl"}), ""

    def __init__(self, encoder_name="fake-1"):
        self.encoder_name, self.support_set, self.on_call = encoder_name, SupportSet(), lambda method_name: None
        self.objects = [SceneObject(CUP_BOX, "cup", "cup"), SceneObject(BOWL_BOX, "bowl", "bowl")]
        self.ports = Camera(self, self)

    def get_scene(self, stamp=None):
        return Scene(IMAGE, self.objects, revision=self.support_set.revision)

    def set_support_set(self, support_set):
        self.on_call("set_support_set")
        self.support_set = support_set

    def embed_box(self, image, box, name):
        self.on_call("embed_box")
        return make_appearance(self.encoder_name)

    def select_box(self, image, objects, point):
        return next(candidate.box for candidate in objects if candidate.box[0] <= point[0] <= candidate.box[2])
