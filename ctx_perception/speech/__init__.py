"""Speech recognition and speech synthesis."""

import os

from ctx_perception.common.extras import require_extra

# ONNX Runtime sends telemetry unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

require_extra("speech")
