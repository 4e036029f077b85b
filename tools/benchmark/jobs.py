"""The benchmark's jobs. Each prints its rows of the result table."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import wsseg_tf
from tools.benchmark.context import BenchmarkContext
from tools.benchmark.phases import PhaseTiming, read_timings
from tools.processes import ResourceUsage
from tools.small_models import format_setting_flags
from tools.tag_tables import write_corrupted_tags
from wsseg_tf.config.loading import flatten_recipe, load_recipe

_LARGE_IMAGE_SIZE = (6000, 4000)
_LATENCY_IMAGE_COUNT = 8
_VGG16_IMAGE_COUNT = 16
_VGG16_RECIPES = ("feedback_cpu", "fcn_gbp_cpu", "zoom_out_cpu")
# A phase is reported if it takes more than this fraction of its recipe's time per image.
_MIN_PHASE_FRACTION = 0.1
_FEATURE_PHASE_LABEL = "Extracting features"
_INTERFACE_TITLES = {"api": "Python API", "saved_model": "SavedModel"}


def measure_training(context: BenchmarkContext) -> None:
    """Trains wsseg and the baseline. The other jobs use their models."""
    image_directory = context.tagged_directory / "images"
    usage = context.measure_wsseg(
        "train",
        f"--data={context.tagged_directory}",
        f"--out={context.run.path}",
        *format_setting_flags(context.settings),
    )
    baseline_usage = context.measure_baseline(
        "train", context.tagged_directory / "tags.csv", image_directory, context.baseline_model_path
    )
    image_paths = list(image_directory.iterdir())
    flop_count = context.count_trunk_flops(image_paths, is_training=True)
    title = f"`train`, {len(image_paths):,} images"
    context.table.print_usage(title, usage, baseline_usage, flop_count)


def measure_prediction(context: BenchmarkContext) -> None:
    """Predicts the masks of VOC's images, which `score_predictions` reads."""
    title = f"{len(context.list_voc_images()):,} images"
    _compare_prediction(context, title, context.voc_root / "JPEGImages", "voc")


def score_predictions(context: BenchmarkContext) -> None:
    """Scores the masks of `measure_prediction` on each split."""
    for split in ("tune", "val"):
        source = wsseg_tf.DataSource(context.voc_root, split)
        scores = wsseg_tf.evaluate(source, masks=context.output_directory / "voc_wsseg")
        baseline_scores = wsseg_tf.evaluate(source, masks=context.output_directory / "voc_baseline")
        context.table.print_scores(f"mIoU, `{split}`", scores.miou, baseline_scores.miou)
        context.table.print_scores(
            f"Boundary IoU, `{split}`", scores.boundary_iou, baseline_scores.boundary_iou
        )


def measure_single_prediction(context: BenchmarkContext) -> None:
    """Measures commands whose time is mostly start-up."""
    _compare_prediction(context, "one image", context.write_single_image().parent, "single")
    large_image = context.write_single_image(_LARGE_IMAGE_SIZE)
    _compare_prediction(context, "one image of 6000 x 4000", large_image.parent, "large")
    context.table.print_usage("`--help`", context.measure_wsseg("--help"))


def measure_bulk_prediction(context: BenchmarkContext) -> None:
    """Predicts the masks of all training images."""
    image_directory = context.tagged_directory / "images"
    _compare_prediction(context, "the training images", image_directory, "training")


def measure_retraining(context: BenchmarkContext) -> None:
    """Trains on the same images with other tags, for which no features should be computed."""
    directory = context.create_empty_directory("retraining")
    write_corrupted_tags(context.tagged_directory, directory / "tags.csv")
    usage, timings = _measure_phases(
        context,
        directory,
        f"--data={directory / 'tags.csv'}",
        f"--image_root={context.tagged_directory}",
        *format_setting_flags(context.settings),
    )
    (feature_timing,) = (timing for timing in timings if timing.label == _FEATURE_PHASE_LABEL)
    title = f"`train` with other tags, features computed for {feature_timing.computed_count} images"
    context.table.print_usage(title, usage)


def measure_latency(context: BenchmarkContext) -> None:
    """Measures single calls of a loaded model, through the Python API and the SavedModel."""
    export_directory = context.create_empty_directory("exported")
    export = wsseg_tf.export(context.run.path, export_directory, dtype=context.table.precision)
    model_flags = {
        "api": f"--api={context.run.path}",
        "saved_model": f"--saved_model={export.path}",
    }
    image_sets = {
        "VOC's size": context.list_voc_images()[:_LATENCY_IMAGE_COUNT],
        "6000 x 4000": [context.write_single_image(_LARGE_IMAGE_SIZE)],
    }
    report_path = context.output_directory / "latency.json"

    def measure_calls(*arguments: str) -> ResourceUsage:
        report_flag = f"--report={report_path}"
        return context.measure_module("tools.benchmark.calls", report_flag, *arguments)

    for size_title, image_paths in image_sets.items():
        image_flags = [f"--image={path}" for path in image_paths]
        measure_calls(*model_flags.values(), *image_flags)
        latencies = json.loads(report_path.read_bytes())
        flop_count = context.count_trunk_flops(image_paths) / len(image_paths)
        for interface, (wall_seconds, cpu_seconds) in latencies.items():
            # The memory of one interface needs a process that has not loaded the other.
            peak_gigabytes = measure_calls(model_flags[interface], image_flags[0]).peak_gigabytes
            usage = ResourceUsage(wall_seconds, cpu_seconds, peak_gigabytes)
            title = f"{_INTERFACE_TITLES[interface]}, one image of {size_title}"
            context.table.print_usage(title, usage, flop_count=flop_count)


def measure_vgg16_phases(context: BenchmarkContext) -> None:
    """Trains each VGG16 recipe for one step on a few images. They share cached features."""
    lines = (context.tagged_directory / "tags.csv").read_bytes().splitlines(keepends=True)
    table_path = context.create_empty_directory("vgg16_data") / "tags.csv"
    table_path.write_bytes(b"".join(lines[: 1 + _VGG16_IMAGE_COUNT]))
    for recipe in _VGG16_RECIPES:
        keys = flatten_recipe(load_recipe(recipe))
        settings = {key: 1 for key in keys if key.endswith(("schedule.steps", "rounds"))}
        usage, timings = _measure_phases(
            context,
            context.create_empty_directory(recipe),
            f"--data={table_path}",
            f"--image_root={context.tagged_directory / 'images'}",
            f"--recipe={recipe}",
            *format_setting_flags(settings),
        )
        per_image_usage = {
            timing.label: ResourceUsage(
                timing.wall_seconds / timing.computed_count,
                timing.cpu_seconds / timing.computed_count,
                usage.peak_gigabytes,
            )
            for timing in timings
            if timing.unit == "image" and timing.computed_count
        }
        total_seconds = sum(phase.wall_seconds for phase in per_image_usage.values())
        for label, phase_usage in per_image_usage.items():
            if phase_usage.wall_seconds > _MIN_PHASE_FRACTION * total_seconds:
                context.table.print_usage(f"`{recipe}`: {label}, per image", phase_usage)


def _compare_prediction(
    context: BenchmarkContext, title: str, image_directory: Path, output_prefix: str
) -> None:
    """The masks go to the directories `<output_prefix>_wsseg` and `<output_prefix>_baseline`."""
    mask_directory = context.create_empty_directory(f"{output_prefix}_wsseg")
    baseline_mask_directory = context.create_empty_directory(f"{output_prefix}_baseline")
    usage = context.measure_wsseg(
        "predict",
        f"--model={context.run.path}",
        f"--images={image_directory}",
        f"--out={mask_directory}",
    )
    baseline_usage = context.measure_baseline(
        "predict", context.baseline_model_path, image_directory, baseline_mask_directory
    )
    flop_count = context.count_trunk_flops(list(image_directory.iterdir()))
    context.table.print_usage(f"`predict`, {title}", usage, baseline_usage, flop_count)


def _measure_phases(
    context: BenchmarkContext, directory: Path, *arguments: str
) -> tuple[ResourceUsage, list[PhaseTiming]]:
    """Trains a run below `directory`, with the flags `arguments` of `tools.benchmark.phases`."""
    report_path = directory / "phases.json"
    output_flags = (f"--out={directory / 'run'}", f"--report={report_path}")
    usage = context.measure_module("tools.benchmark.phases", *arguments, *output_flags)
    return usage, read_timings(report_path)


JOBS: Mapping[str, Callable[[BenchmarkContext], None]] = {
    "train": measure_training,
    "predict": measure_prediction,
    "scores": score_predictions,
    "predict_one": measure_single_prediction,
    "calls": measure_latency,
    "train_again": measure_retraining,
    "vgg16": measure_vgg16_phases,
    "predict_many": measure_bulk_prediction,
}
