"""Selection of search regions from image changes."""

from helpers import GARAGE_IMAGE, compute_iou

from ctx_perception.common import boxes
from ctx_perception.pipeline.search_priority_map import SearchPriorityMap
from ctx_perception.tracking.optical_flow import OpticalFlow
from ctx_perception.tracking.thumbnail import Thumbnail


def test_abrupt_change_yields_one_enclosing_roi():
    changed_image, changed_box = GARAGE_IMAGE.copy(), (560, 40, 680, 140)
    changed_image[40:140, 560:680] = (0, 255, 0)
    flow = OpticalFlow(Thumbnail(GARAGE_IMAGE), Thumbnail(changed_image), None)
    priority_map = SearchPriorityMap(Thumbnail(GARAGE_IMAGE))
    assert compute_iou(flow.abrupt_change_box, changed_box) > 0.5
    assert not priority_map.has_pending_region

    priority_map.update_priorities(flow, 1 / 30)
    roi = priority_map.pop_roi()
    assert boxes.compute_intersection_areas([roi], [changed_box])[0, 0] == 120 * 100
    assert boxes.compute_areas([roi])[0] < GARAGE_IMAGE.shape[0] * GARAGE_IMAGE.shape[1] / 3
    assert not priority_map.has_pending_region
