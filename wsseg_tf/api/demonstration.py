"""Training and evaluation on a synthetic dataset."""

from pathlib import Path

from wsseg_tf.api.training import Run, train
from wsseg_tf.core.locks import lock_exclusive
from wsseg_tf.core.progress import ProgressCallback, report_progress
from wsseg_tf.datasets.synthetic.dataset import write_demo_datasets


def demo(
    out: str | Path, *, overwrite: bool = False, progress: ProgressCallback | None = None
) -> Run:
    """Generates synthetic images, trains the default recipe on their tags, and evaluates it.

    Args:
        out: Receives the subdirectories `train`, `val` and `run`.
        overwrite: Replace the run of an earlier demo.
        progress: Is called with each `Progress`, and cancels the call by returning False. By
            default, progress bars are drawn on standard error.

    Returns:
        The finished run, with its scores.

    Raises:
        OutputExistsError: If one of the three directories holds other files.
        CheckpointError: If the trunk's weights cannot be downloaded.
    """
    directory = Path(out).expanduser()
    with report_progress(progress), lock_exclusive(directory):
        train_directory, val_directory = write_demo_datasets(directory)
        return train(
            train_directory, directory / "run", val_data=val_directory, overwrite=overwrite
        )
