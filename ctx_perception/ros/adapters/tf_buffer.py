"""A TF buffer whose static transforms survive a clock jump. Import only where tf2_ros is installed."""

from __future__ import annotations

import tf2_ros
from geometry_msgs.msg import TransformStamped


class StaticPreservingBuffer(tf2_ros.Buffer):
    """From Lyrical on, `Buffer.clear` also erases static transforms, and /tf_static does not send them again."""

    def __init__(self) -> None:
        super().__init__()
        self._static_transforms: dict[str, tuple[TransformStamped, str]] = {}

    def set_transform_static(self, transform: TransformStamped, authority: str) -> None:
        """Add a static transform, and keep a copy for `clear`."""
        self._static_transforms[transform.child_frame_id] = transform, authority
        super().set_transform_static(transform, authority)

    def clear(self) -> None:
        """Drop the dynamic transforms only."""
        super().clear()
        # The listener's thread may add a transform during the loop.
        for transform, authority in self._static_transforms.copy().values():
            super().set_transform_static(transform, authority)
