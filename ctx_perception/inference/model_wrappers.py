"""Wraps the published models to take BGR uint8 batches or tokens. Imported only to export or to run on CUDA."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ctx_perception.common.extras import require_extra
from ctx_perception.errors import InputError
from ctx_perception.inference.config import INFERENCE_CONFIG
from ctx_perception.inference.model_spec import ModelSpec, NetworkKind
from ctx_perception.inference.preprocessing import compute_center_weights
from ctx_perception.inference.ultralytics_loader import load_checkpoint_safely

SOFTMAX_MODEL_TYPES = ("detr", "table-transformer", "yolos")
"""These models end in a softmax whose last class is "no object". Their successors have one sigmoid per class."""


class ImageNormalizer(nn.Module):
    """Converts BGR uint8 (n, h, w, 3) to normalized RGB (n, 3, h, w), in the dtype that the module is cast to.

    `mean` and `std` are per RGB channel, for intensities from 0 to 1.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float] = (0, 0, 0), std: Sequence[float] = (1, 1, 1)) -> None:
        super().__init__()
        self.register_buffer("mean", 255.0 * torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", 255.0 * torch.tensor(std).view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images.permute(0, 3, 1, 2).flip(1).to(self.mean.dtype) - self.mean) / self.std


class YoloModule(nn.Module):
    """Outputs box corners, top scores and class indices. A segmentation model adds mask coefficients and prototypes."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.normalizer, self.model, self.class_count = ImageNormalizer(), model, len(model.names)
        head = model.model[-1]
        head.export, head.dynamic, head.format, head.xyxy = True, True, "openvino", True
        self.is_end_to_end = bool(head.end2end)
        # Their default forward uses `chunk`, which exports as slices that OpenVINO cannot fuse with INT8 quantizers.
        for block in model.modules():
            if hasattr(block, "forward_split"):
                block.forward = block.forward_split

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        output = self.model(self.normalizer(images))
        predictions, prototypes = output if isinstance(output, tuple) else (output, None)
        if self.is_end_to_end:
            predictions = predictions[0].T
            scores, class_indices, coefficients = predictions[4], predictions[5], predictions[6:]
        else:
            predictions = predictions[0]
            scores, class_indices = predictions[4 : 4 + self.class_count].max(0)
            coefficients = predictions[4 + self.class_count :]
        detections = predictions[:4].T, scores, class_indices
        return detections if prototypes is None else (*detections, coefficients.T, prototypes[0])


class DetrModule(nn.Module):
    """Outputs boxes as center and size in fractions of the image, top scores and class indices."""

    def __init__(self, model: Any, normalizer: ImageNormalizer) -> None:
        super().__init__()
        self.normalizer, self.model = normalizer, model
        self.has_background_class = model.config.model_type in SOFTMAX_MODEL_TYPES

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        output = self.model(pixel_values=self.normalizer(images))
        logits = output.logits[0]
        probabilities = logits.softmax(-1)[:, :-1] if self.has_background_class else logits.sigmoid()
        return (output.pred_boxes[0], *probabilities.max(-1))


class VisualEncoderModule(nn.Module):
    """Outputs the class token followed by the patch tokens in row-major order."""

    def __init__(self, model: Any, normalizer: ImageNormalizer) -> None:
        super().__init__()
        self.normalizer, self.model = normalizer, model

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self.model(pixel_values=self.normalizer(images)).last_hidden_state,)


class SiglipImageEncoderModule(nn.Module):
    """Outputs SigLIP's embedding of a crop, with the attention pooling biased toward the object at its center."""

    bias: Tensor

    def __init__(self, model: Any, normalizer: ImageNormalizer) -> None:
        super().__init__()
        self.normalizer, self.model = normalizer, model
        center_weights = compute_center_weights(
            INFERENCE_CONFIG.siglip_crop_size_patches, INFERENCE_CONFIG.siglip_pooling_sigma
        )
        self.register_buffer("bias", torch.from_numpy(center_weights).log()[None])
        (attention,) = (module for module in model.modules() if isinstance(module, nn.MultiheadAttention))
        attention.register_forward_pre_hook(
            lambda _, inputs, options: (inputs, options | {"attn_mask": self.bias}), with_kwargs=True
        )

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self.model(pixel_values=self.normalizer(images), interpolate_pos_encoding=True).pooler_output,)


class SiglipTextEncoderModule(nn.Module):
    """Outputs SigLIP's embedding of a text from its token embeddings, so that their 0.8 GB table stays on disk."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.token_embedding = model, nn.Identity()
        model.set_input_embeddings(self.token_embedding)

    def forward(self, input_embeddings: Tensor) -> tuple[Tensor]:
        with self.token_embedding.register_forward_hook(lambda *_: input_embeddings.to(self.model.dtype)):
            return (self.model(input_ids=input_embeddings[..., 0].long()).pooler_output,)


class WordEncoderModule(nn.Module):
    """Outputs the mean of the last hidden states of a text's tokens."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, token_ids: Tensor) -> tuple[Tensor]:
        return (self.model(input_ids=token_ids).last_hidden_state.mean(1),)


def build_yolo_spec(checkpoint_path: Path) -> ModelSpec:
    """Return the spec of an Ultralytics checkpoint.

    Raises:
        InputError: The checkpoint's task is neither detect nor segment.
    """
    model = load_checkpoint_safely(checkpoint_path)
    if model.task not in ("detect", "segment"):
        raise InputError(f"{checkpoint_path} is a {model.task} model; the detector must be a detect or segment model")
    stride = int(model.stride.max())
    metadata = {"names": [model.names[index] for index in range(len(model.names))], "stride": stride}
    return ModelSpec(YoloModule(model).eval(), (1, 8 * stride, 10 * stride, 3), (1, -1, -1, 3), metadata)


def build_detr_spec(model_directory: Path) -> ModelSpec:
    """Return the spec of a Hugging Face detection model of the DETR family, with a fixed input size."""
    import transformers

    config = transformers.AutoConfig.from_pretrained(model_directory)
    if getattr(getattr(config, "backbone_config", None), "model_type", "") == "timm_backbone":
        require_extra("detr")
    config.use_pretrained_backbone = False  # The checkpoint contains the backbone; do not download another.
    model = _load_pretrained_model(transformers.AutoModelForObjectDetection, model_directory, config=config)
    processor = transformers.AutoImageProcessor.from_pretrained(model_directory)
    size = dict(processor.size)
    height, width = (size["height"], size["width"]) if size.get("height") else INFERENCE_CONFIG.detr_input_shape_px
    shape = (1, height, width, 3)
    module = DetrModule(model, _create_normalizer(processor)).eval()
    metadata = {
        "names": [config.id2label[index] for index in range(config.num_labels)],
        "size": [width, height],
        "confidence": (
            INFERENCE_CONFIG.detr_softmax_confidence
            if module.has_background_class
            else INFERENCE_CONFIG.detr_sigmoid_confidence
        ),
    }
    return ModelSpec(module, shape, shape, metadata)


def build_visual_encoder_spec(model_directory: Path) -> ModelSpec:
    """Return the spec of DINOv2, with a dynamic batch size and image size."""
    import transformers

    model = _load_pretrained_model(transformers.AutoModel, model_directory)
    normalizer = _create_normalizer(transformers.AutoImageProcessor.from_pretrained(model_directory))
    patch_size = model.config.patch_size
    example_shape = (2, 8 * patch_size, 10 * patch_size, 3)
    module = VisualEncoderModule(model, normalizer).eval()
    return ModelSpec(module, example_shape, (-1, -1, -1, 3), {"patch": patch_size})


def build_siglip_image_spec(model_directory: Path) -> ModelSpec:
    """Return the spec of SigLIP's image encoder, for one square crop."""
    import transformers

    model = _load_pretrained_model(transformers.SiglipVisionModel, model_directory)
    normalizer = _create_normalizer(transformers.AutoImageProcessor.from_pretrained(model_directory))
    crop_size_px = INFERENCE_CONFIG.siglip_crop_size_patches * model.config.patch_size
    shape = (1, crop_size_px, crop_size_px, 3)
    return ModelSpec(SiglipImageEncoderModule(model, normalizer).eval(), shape, shape, {"side": crop_size_px})


def build_siglip_text_spec(model_directory: Path) -> ModelSpec:
    """Return the spec of SigLIP's text encoder, for the token embeddings of one padded text."""
    import transformers

    model = _load_pretrained_model(transformers.SiglipTextModel, model_directory)
    shape = (1, model.config.max_position_embeddings, model.config.hidden_size)
    return ModelSpec(SiglipTextEncoderModule(model).eval(), shape, shape, {"length": shape[1]}, "float32")


def build_word_encoder_spec(model_directory: Path) -> ModelSpec:
    """Return the spec of MiniLM, for the token ids of one text of any length."""
    import transformers

    model = _load_pretrained_model(transformers.AutoModel, model_directory)
    return ModelSpec(WordEncoderModule(model).eval(), (1, 5), (1, -1), {}, "int64")


SPEC_BUILDERS: dict[NetworkKind, Callable[[Path], ModelSpec]] = {
    "yolo": build_yolo_spec,
    "hub_detector": build_detr_spec,
    "encoder": build_visual_encoder_spec,
    "picture_reader": build_siglip_image_spec,
    "name_reader": build_siglip_text_spec,
    "word_encoder": build_word_encoder_spec,
}


def _load_pretrained_model(model_class: Any, model_directory: Path, **options: Any) -> Any:
    """Load safetensors weights, with the warnings and progress bars of transformers disabled."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    return model_class.from_pretrained(model_directory, use_safetensors=True, **options)


def _create_normalizer(processor: Any) -> ImageNormalizer:
    return ImageNormalizer(processor.image_mean, processor.image_std) if processor.do_normalize else ImageNormalizer()
