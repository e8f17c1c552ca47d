"""The `search` and `teach --folder` commands, which process a directory of images."""

from __future__ import annotations

import logging
from argparse import Namespace
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from ctx_perception.application import serialization
from ctx_perception.cli import formatting
from ctx_perception.cli.arguments import check_memory_exists, get_perceiver_kwargs
from ctx_perception.common import boxes, images
from ctx_perception.common.extras import require_extra
from ctx_perception.common.text_normalization import replace_surrogates
from ctx_perception.dialogue import text_generation
from ctx_perception.errors import InputError, MissingExtraError
from ctx_perception.folders import search as image_search
from ctx_perception.folders import weak_lessons
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Image, Scene
from ctx_perception.visualization.contact_sheet import TILE_SIZE_PX, render_contact_sheet
from ctx_perception.visualization.overlay import render_overlay

logger = logging.getLogger(__name__)

MAX_TILES = 100


def search_directory(arguments: Namespace) -> int:
    """Print the images that best match the sentence, and write them as a contact sheet."""
    if arguments.top < 1:
        raise InputError(f"--top must be 1 or more, got {arguments.top}")
    check_memory_exists(arguments)
    images.check_writable(sheet_path := _get_output_directory(arguments) / "contact_sheet.jpg")
    sentence = " ".join(arguments.words)
    results = image_search.search(
        arguments.folder, sentence, excluded_directory=arguments.out, **get_perceiver_kwargs(arguments)
    )
    hits = results.hits[: arguments.top]
    near_misses = results.near_misses[: arguments.top - len(hits)]
    hits_by_rank = {f"{rank}.": hit for rank, hit in enumerate(hits, 1)}
    hits_by_rank |= {f"near miss {rank}.": hit for rank, hit in enumerate(near_misses, 1)}
    summary = (
        f'"{sentence}" is true of {len(results.hits)} of {text_generation.format_count(results.searched, "photo")}.'
    )
    with ThreadPoolExecutor() as executor:
        tiles = list(executor.map(_render_tile, list(hits_by_rank.items())[:MAX_TILES]))
        images.write_image(sheet_path, render_contact_sheet(summary, tiles))
    if arguments.json:
        hit_lists = {"hits": list(map(_serialize_hit, hits)), "near_misses": list(map(_serialize_hit, near_misses))}
        formatting.print_json(
            {**vars(results), "found": len(results.hits), **hit_lists, "contact_sheet": str(sheet_path)}
        )
    else:
        rows = (f"{rank_label} {hit.score:.2f} {hit.photo}" for rank_label, hit in hits_by_rank.items())
        print(replace_surrogates("\n".join([results.logic, *rows, f"{summary} See {sheet_path}."])))
    return 0


def teach_from_directory(arguments: Namespace) -> int:
    """Learn attributes from the images in `--folder`, and plot their convergence."""
    if arguments.box or arguments.overlay:
        raise InputError("--box and --overlay apply to a single image, not to --folder")
    images.check_writable(plot_path := _get_output_directory(arguments) / "convergence.png")
    reports = weak_lessons.teach_folder(
        arguments.folder,
        " ".join(arguments.words),
        arguments.memory,
        arguments.starter,
        arguments.grounding,
        excluded_directory=arguments.out,
    )
    shifts = {size: [report.shifts[size] for report in reports.values()] for size in weak_lessons.DOWNSCALE_FACTORS}
    has_plot = _write_convergence_plot(shifts, plot_path)
    if arguments.json:
        serialized_reports = {word: asdict(report) for word, report in reports.items()}
        formatting.print_json({"words": serialized_reports, "plot": str(plot_path) if has_plot else None})
        return 0
    for word, report in reports.items():
        duplicate_note = f" ({report.photos - report.new} seen before)" if report.new < report.photos else ""
        source = text_generation.format_count(report.photos, "photo") + duplicate_note
        topics = text_generation.format_list(report.about)
        print(f'I learned the attribute "{word}" from {source}; it is about {topics}.')
    if has_plot:
        print(f"{plot_path} shows how the words settled.")
    return 0


def _write_convergence_plot(shifts: Mapping[str, Sequence[Sequence[float]]], path: Path) -> bool:
    """Return whether the plot was written. The lessons do not depend on it."""
    try:
        require_extra("evaluation")
    except MissingExtraError as error:
        logger.warning("%s was not written, because %s", path.name, error)
        return False
    from ctx_perception.visualization import plots

    plots.plot_convergence(shifts, path)
    return True


def _get_output_directory(arguments: Namespace) -> Path:
    if arguments.out.resolve() == arguments.folder.resolve():
        raise InputError(f"--out must not be the input directory {arguments.folder}")
    return arguments.out


def _serialize_hit(hit: image_search.SearchHit) -> dict[str, object]:
    return {
        "photo": str(hit.photo),
        "score": hit.score,
        "matches": list(map(serialization.serialize_object, hit.matches)),
    }


def _render_tile(ranked_hit: tuple[str, image_search.SearchHit]) -> tuple[Image, str]:
    rank_label, hit = ranked_hit
    scene = Scene(images.downscale_to_fit(images.read_image(hit.photo), TILE_SIZE_PX), [])
    matches = [boxes.rescale_object(match, hit.size, scene.size) for match in hit.matches]
    caption = f"{rank_label} {hit.score:.2f} {hit.photo.name}"
    return render_overlay(scene, Reply(Status.FOUND, "", matches=matches)), caption
