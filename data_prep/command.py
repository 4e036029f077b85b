"""Download, verify and extract VOC2012, SBD and the MCG proposals.

Usage: python -m data_prep --out=DIR [--archives=DIR] [--mirror=URL] [--nomcg]
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from data_prep.mcg import prepare_mcg
from data_prep.store import ArchiveStore
from data_prep.voc import prepare_voc, read_split
from wsseg_tf.cli.console import run_in_console
from wsseg_tf.cli.parsing import HELP_FLAGS, define_string, format_flag_help, parse_flags
from wsseg_tf.core.errors import ParameterError
from wsseg_tf.core.locks import lock_exclusive


def main(arguments: Sequence[str]) -> int:
    """Runs a command line, without the program's name, and returns its exit status."""
    return run_in_console("data_prep", lambda: _run_command(arguments))


def _run_command(arguments: Sequence[str]) -> None:
    values = flags.FlagValues()
    define_string(values, "out", "The output directory.", required=True)
    define_string(values, "archives", "A directory of archives that are already downloaded.")
    define_string(values, "mirror", "A base URL that replaces the official ones.")
    flags.DEFINE_bool("mcg", True, "Include the proposals; --nomcg omits them.", flag_values=values)
    if HELP_FLAGS.intersection(arguments):
        print(__doc__, format_flag_help(values), sep="\n")
        return
    parse_flags(values, arguments)

    output_directory = Path(values.out).expanduser()
    user_directory = Path(values.archives).expanduser() if values.archives else None
    if user_directory and not user_directory.is_dir():
        raise ParameterError(f"--archives must be a directory, and {user_directory} is not one.")
    store = ArchiveStore(
        download_directory=output_directory / "archives",
        work_directory=output_directory / ".unpacking",
        user_directory=user_directory,
        mirror_url=values.mirror,
    )
    with lock_exclusive(output_directory):
        _prepare_datasets(store, output_directory, with_mcg=values.mcg)
        shutil.rmtree(store.work_directory, ignore_errors=True)


def _prepare_datasets(store: ArchiveStore, output_directory: Path, *, with_mcg: bool) -> None:
    voc_root = output_directory / "VOC2012"
    prepare_voc(store, voc_root)
    train_ids = read_split(voc_root, "train_aug")
    val_ids = read_split(voc_root, "val")
    print(f"{voc_root}: {len(train_ids)} images in train_aug, {len(val_ids)} in val")
    if with_mcg:
        mcg_directory = output_directory / "MCG"
        image_ids = train_ids | val_ids
        prepare_mcg(store, mcg_directory, image_ids)
        print(f"{mcg_directory}: proposals for {len(image_ids)} images")
