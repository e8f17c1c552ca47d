"""Runs scene_node with a delay of 0.5 s added to each detector call."""

import sys
import time

from ctx_perception.detection.detr import DetrDetector
from ctx_perception.detection.yolo import YoloDetector
from ctx_perception.ros.main import run_scene_node


def add_delay(detect):
    def detect_with_delay(self, image):
        time.sleep(0.5)
        return detect(self, image)

    return detect_with_delay


for detector_type in (YoloDetector, DetrDetector):
    detector_type.__call__ = add_delay(detector_type.__call__)
sys.exit(run_scene_node())
