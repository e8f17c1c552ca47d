"""Checks that an optional dependency group is installed before its modules are imported."""

from importlib.util import find_spec

from ctx_perception.errors import MissingExtraError

EXTRAS = {
    "bags": ("ROS messages and bags", {"rosbags": "rosbags-image"}),
    "detr": ("DETR's backbone", {"timm": "timm"}),
    "evaluation": ("plots", {"matplotlib": "matplotlib", "sklearn": "scikit-learn"}),
    "speech": (
        "speech recognition",
        {
            "av": "av",
            "ctranslate2": "ctranslate2",
            "faster_whisper": "faster-whisper",
            "jellyfish": "jellyfish",
            "onnxruntime": "onnxruntime",
            "silero_vad": "silero-vad",
            "sounddevice": "sounddevice",
            "soxr": "soxr",
        },
    ),
    "tts": ("spoken replies", {"piper_tts": "piper-tts"}),
    "word2vec": ("Word2vec files, on Python 3.13 or earlier", {"gensim": "gensim"}),
}
"""For each extra, the feature that needs it, and the distribution that provides each of its modules."""


def require_extra(extra: str) -> None:
    """Raise MissingExtraError unless each module of `extra` is installed. None of them is imported."""
    feature, distributions = EXTRAS[extra]
    if missing := [distribution for module, distribution in distributions.items() if find_spec(module) is None]:
        # Naming the distributions works in a colcon workspace too, where pip did not install this package.
        raise MissingExtraError(
            f"the extra ctx_perception[{extra}] is needed for {feature}: run `pip install {' '.join(missing)}`"
        )
