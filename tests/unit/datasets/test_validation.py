import pytest

from tests.support.images import encode_image, make_noise_image
from tests.support.raw_datasets import make_noise_file
from wsseg_tf.core.errors import DatasetError, StorageError
from wsseg_tf.core.progress import report_progress, track_phase
from wsseg_tf.datasets.discovery import make_image_file
from wsseg_tf.datasets.records import ImageFile, RawDataset
from wsseg_tf.datasets.validation import map_collecting_errors, validate_dataset, validate_images


def test_validate_dataset_lists_all_invalid_images_and_skips_them_only_on_request():
    truncated = encode_image(make_noise_image(0, 64, 64), "JPEG")[:-900]
    images = (make_noise_file("good.jpg", "cat"), ImageFile("cut.jpg", lambda: truncated, ("dog",)))
    dataset = RawDataset(images, errors=("gone.jpg: no such image.",))
    with pytest.raises(DatasetError, match=r"(?s)gone\.jpg: no such.*cut\.jpg: corrupt") as error:
        validate_dataset(dataset, skip_bad=False)
    assert "`skip_bad=True`" in error.value.hint

    tagged_dataset = validate_dataset(dataset, skip_bad=True)
    assert tagged_dataset.tag_counts == {"cat": 1}
    assert tagged_dataset.tag_count == 1
    assert tagged_dataset.notes[0].startswith("2 of the images were skipped:")


def test_validate_dataset_rejects_a_dataset_without_tags():
    with pytest.raises(DatasetError, match="No image has a tag"):
        validate_dataset(RawDataset((make_noise_file("a.jpg", "background"),)), skip_bad=False)


def test_validate_images_raises_if_no_image_is_readable(tmp_path):
    dataset = RawDataset((make_image_file("a.jpg", tmp_path / "a.jpg"),))
    with pytest.raises(DatasetError, match="No image can be used") as error:
        validate_images(dataset)
    assert error.value.details == ("a.jpg: No such file or directory.",)


def halve_even_number(number):
    if number % 2:
        raise StorageError(f"{number} is odd.")
    return number // 2


def test_map_collecting_errors_yields_every_result_before_it_raises():
    updates = []
    results = []
    with (
        report_progress(updates.append),
        track_phase("Halving", 5),
        pytest.raises(DatasetError) as error,
    ):
        results.extend(map_collecting_errors(halve_even_number, range(5), "of the numbers failed:"))
    assert results == [0, 1, 2]
    assert error.value.message == "2 of the numbers failed:"
    assert error.value.details == ("1 is odd.", "3 is odd.")
    assert updates[-1].completed == 5


def test_map_collecting_errors_propagates_other_exceptions():
    with pytest.raises(TypeError):
        list(map_collecting_errors(halve_even_number, [None], "of the numbers failed:"))
