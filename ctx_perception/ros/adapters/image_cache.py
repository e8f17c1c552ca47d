"""The recent frames of a scene_node, so that a request can refer to one by id."""

from __future__ import annotations

import itertools
import secrets
import threading
from collections import OrderedDict

from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.scene import Image


class ImageCache:
    """A thread-safe LRU cache. Ids begin at a random number, so one from before a restart matches no image."""

    def __init__(self) -> None:
        self._lock, self._ids = threading.Lock(), itertools.count(1 + secrets.randbits(62))
        self._images: OrderedDict[int, Image] = OrderedDict()

    def add_image(self, image: Image) -> int:
        """Cache `image` without copying it, and return its id, which is never 0."""
        with self._lock:
            image_id = next(self._ids)
            self._images[image_id] = image
            size_bytes = sum(cached.nbytes for cached in self._images.values())
            while size_bytes > ROS_CONFIG.image_cache_size_bytes and len(self._images) > 1:
                size_bytes -= self._images.popitem(last=False)[1].nbytes
            return image_id

    def get_image(self, image_id: int) -> Image | None:
        """Return the image, or None if it has been evicted."""
        with self._lock:
            if image_id in self._images:
                self._images.move_to_end(image_id)
            return self._images.get(image_id)
