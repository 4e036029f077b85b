"""Train on tagged images, and write a model, pseudo-masks and a report.

Usage: wsseg train --data=PATH --out=RUN
"""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

import wsseg_tf
from wsseg_tf.cli import options, results
from wsseg_tf.cli.parsing import define_boolean, define_string

if TYPE_CHECKING:
    from wsseg_tf.formats.data_source import DataSource


def define_flags(values: flags.FlagValues) -> None:
    """Adds the command's flags to `values`."""
    options.define_data_flags(values, repeated=True)
    define_string(values, "out", "The run directory.", required=True)
    define_string(
        values,
        "masks",
        "Annotated masks of a few images: a directory or an annotation tool's export.",
    )
    define_string(values, "recipe", "The name of a built-in recipe, or a TOML file.")
    options.define_settings_flag(values, "Override a setting of the recipe")
    define_string(values, "val_data", "A validation dataset with ground-truth masks.")
    define_string(values, "val_split", "The validation split of --val_data, or else of --data.")
    define_boolean(values, "score_rounds", "Also evaluate each round on the validation dataset.")
    define_string(
        values, "work", "A work directory or URL that keeps each stage's output. Runs may share it."
    )
    options.define_beam_flag(values)
    define_boolean(values, "overwrite", "Replace a finished run.")
    options.define_json_flag(values)


def run_command(values: flags.FlagValues) -> None:
    """Calls `wsseg_tf.train` with the parsed flags, and prints the result."""
    from wsseg_tf.config.loading import DEFAULT_RECIPE  # Too slow to import for `--help`.

    sources = options.parse_data_sources(values)
    result = wsseg_tf.train(
        sources,
        values.out,
        masks=values.masks,
        recipe=values.recipe or DEFAULT_RECIPE,
        settings=options.parse_settings(values),
        val_data=_parse_validation_source(values, sources),
        score_rounds=values.score_rounds,
        work=values.work,
        beam=options.parse_beam_options(values),
        overwrite=values.overwrite,
    )
    results.print_result(result, results.format_run(result), values.json)


def _parse_validation_source(
    values: flags.FlagValues, training_sources: "Sequence[DataSource]"
) -> "DataSource | None":
    """Without `--val_data`, `--val_split` refers to the first training dataset that has splits."""
    if not values.val_data and not values.val_split:
        return None
    sources_with_splits = (source for source in training_sources if source.has_splits)
    base_source = next(sources_with_splits, training_sources[0])
    source = dataclasses.replace(base_source, split=values.val_split)
    if not values.val_data:
        return source
    return dataclasses.replace(source, path=values.val_data, image_root=None, data_format=None)
