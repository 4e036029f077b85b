import dataclasses

import pytest
from absl import flags

from wsseg_tf.cli import options
from wsseg_tf.cli.parsing import parse_flags
from wsseg_tf.core.errors import ParameterError
from wsseg_tf.formats.data_source import DataSource


def parse_image_source(*arguments):
    values = flags.FlagValues()
    options.define_image_flags(values)
    parse_flags(values, arguments)
    return options.parse_image_source(values)


def test_every_field_of_data_source_has_a_flag():
    names = [field.name for field in dataclasses.fields(DataSource)[1:]]
    expected = {name: name for name in names} | {"skip_bad": True, "min_confidence": 0.25}
    arguments = [f"--{name}={value}" for name, value in expected.items()]
    assert parse_image_source("--data=d", *arguments) == DataSource("d", **expected)
    assert parse_image_source("--data=d") == DataSource("d")


def test_dataset_flag_requires_data():
    with pytest.raises(ParameterError, match="--tag_column requires --data"):
        parse_image_source("--images=d", "--tag_column=label")
