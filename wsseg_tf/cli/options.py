"""The flags that several commands share, and their conversion to arguments of the Python API."""

import dataclasses
import shlex
from typing import TYPE_CHECKING

from absl import flags

from wsseg_tf.cli.parsing import define_boolean, define_string, require_flag
from wsseg_tf.core.errors import ParameterError

if TYPE_CHECKING:
    from wsseg_tf.formats.data_source import DataSource

_DATA_HELP = (
    "A tag table (CSV, Excel, JSON Lines), an export of an annotation tool, a directory that"
    " contains one of these or one subdirectory per class, a VOC or SBD root, or the output of"
    " `prepare`."
)
# The text fields of `DataSource`, beside its path.
_DATA_OPTION_HELP = {
    "split": "The image list, split directory or worksheet to read.",
    "image_root": "The image directory, if it is not that of the table or the export.",
    "image_column": "The header of the column that names the images.",
    "tag_column": "The header of the column of tags, or of the 0/1 columns: A,B.",
    "tag_separator": "The separators of tags: some of comma, semicolon, bar and space, or none.",
    "background_tags": "Tags that mean that no class is present: A,B.",
    "class_tags": "Tags or directories that are classes, whatever their names suggest: A,B.",
    "data_format": "The layout to read if several fit, such as table or class_directories.",
}


def define_data_flags(
    values: flags.FlagValues, *, required: bool = True, repeated: bool = False
) -> None:
    """Adds `--data`, and the flags for the other fields of `DataSource`.

    Args:
        values: The flags of a command.
        required: Whether `--data` must be given.
        repeated: Whether `--data` may be given several times. Its value is then a list.
    """
    if repeated:
        flags.DEFINE_multi_string("data", None, f"{_DATA_HELP} May be repeated.", values)
    else:
        define_string(values, "data", _DATA_HELP)
    if required:
        require_flag(values, "data")
    for name, help_text in _DATA_OPTION_HELP.items():
        define_string(values, name, help_text)
    flags.DEFINE_float(
        "min_confidence", None, "The lowest confidence of a tag in a table.", flag_values=values
    )
    define_boolean(values, "skip_bad", "Skip missing and corrupt images instead of failing.")


def parse_data_source(values: flags.FlagValues, path: str | None = None) -> "DataSource":
    """Returns the dataset at `path`, by default `--data`, with the options of the data flags."""
    from wsseg_tf.formats.data_source import DataSource  # Too slow to import for `--help`.

    fields = {name: values[name].value for name in _DATA_OPTION_HELP if values[name].present}
    return DataSource(
        path or values.data,
        skip_bad=values.skip_bad,
        min_confidence=values.min_confidence,
        **fields,
    )


def parse_data_sources(values: flags.FlagValues) -> "list[DataSource]":
    """Returns the datasets of a repeated `--data`. `--split` applies to those that have splits."""
    sources = [parse_data_source(values, path) for path in values.data]
    if values.split is None or not any(source.has_splits for source in sources):
        return sources  # They keep `--split`, so that reading them reports it as an error.
    return [
        source if source.has_splits else dataclasses.replace(source, split=None)
        for source in sources
    ]


def define_image_flags(values: flags.FlagValues) -> None:
    """Adds `--images`, and the data flags as its alternative."""
    define_string(values, "images", "An image, or a directory of images.")
    define_data_flags(values, required=False)


def parse_image_source(values: flags.FlagValues) -> "str | DataSource":
    """Returns the path in `--images`, or the dataset in `--data`.

    Raises:
        ParameterError: If both or neither are given, or `--images` has an option of `--data`.
    """
    if (values.images is None) == (values.data is None):
        raise ParameterError("Give either --images or --data.")
    for name in (*_DATA_OPTION_HELP, "min_confidence"):
        if values[name].present and values.data is None:
            raise ParameterError(f"--{name} requires --data.")
    return values.images or parse_data_source(values)


def define_settings_flag(
    values: flags.FlagValues, summary: str = "Override a prediction-time setting"
) -> None:
    """Adds the repeatable `--set`, whose help text starts with `summary`."""
    flags.DEFINE_multi_string("set", [], f"{summary}: key=value. May be repeated.", values)


def parse_settings(values: flags.FlagValues) -> dict[str, str]:
    """Returns the text of each `--set`, by dotted key.

    Raises:
        ParameterError: If one is not of the form key=value.
    """
    settings = {}
    for assignment in values.set:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise ParameterError(f"--set takes key=value, not '{assignment}'.")
        settings[key.strip()] = value.strip()
    return settings


def define_beam_flag(values: flags.FlagValues) -> None:
    """Adds `--beam`."""
    define_string(values, "beam", "Run on Apache Beam, with these options: '--runner=NAME ...'.")


def parse_beam_options(values: flags.FlagValues) -> list[str] | None:
    """Returns the pipeline options in `--beam`, split as by a shell, or None without the flag.

    Raises:
        ParameterError: If its quoting is invalid.
    """
    if values.beam is None:
        return None
    try:
        return shlex.split(values.beam)
    except ValueError as error:
        raise ParameterError(f"--beam cannot be parsed: {error}.") from error


def define_json_flag(values: flags.FlagValues) -> None:
    """Adds `--json`."""
    define_boolean(values, "json", "Print the result as JSON.")
