"""Tuned parameters of the `common` package."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CommonConfig:
    """Tuned parameters of the scene buffer, point projection, optical flow and background threads."""

    # Scene buffer
    buffer_duration_s: float = 10.0
    max_buffer_bytes: int = 64 * 2**20
    """Limit on the buffered image and depth data. `min_buffered_scene_count` takes precedence."""
    min_buffered_scene_count: int = 10
    """Keeps a scene within about 1 s of any stamp in the buffer's duration, whatever the frame size."""
    max_stamp_difference_s: float = 3.0
    """Limit on the difference between a requested stamp and that of the scene returned for it."""

    # Point projection
    depth_neighborhood_radius_px: int = 8
    """Half the size of the window in which a projected point is compared with the depth image."""
    depth_tolerance_m: float = 0.15
    """Constant term of the limit on the difference between a point's depth and the measured depth."""
    relative_depth_tolerance: float = 0.1
    """Proportional term of that limit, as a fraction of the point's depth."""

    # Optical flow
    flow_lookback_offsets_s: tuple[float, ...] = (0.13, 0.5, 2.0)
    """Ages of the reference frame for motion words, in order of preference. The first shows slow and fast motion."""
    flow_padding_px: int = 16
    """Padding at the bottom and right. DIS needs several patches along each axis, which a narrow image lacks."""

    # Threads
    background_niceness: int = 10
    """Increment of a background thread's nice value."""


COMMON_CONFIG = CommonConfig()
