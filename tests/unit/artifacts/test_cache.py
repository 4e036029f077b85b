import platformdirs
import pytest

from tests.support.files import write_file
from wsseg_tf.artifacts.cache import (
    get_cache_directory,
    get_feature_store,
    get_weights_directory,
    is_cache_in_use,
    list_cached_files,
)
from wsseg_tf.artifacts.feature_store import FeatureStore
from wsseg_tf.core.errors import ParameterError
from wsseg_tf.core.locations import format_location
from wsseg_tf.core.locks import lock_shared

FINGERPRINT = "0" * 32


@pytest.fixture(autouse=True)
def set_cache_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("WSSEG_CACHE", str(tmp_path))
    monkeypatch.delenv("WSSEG_CACHE_LIMIT_GB", raising=False)


def test_default_limit_is_30_gigabytes(tmp_path):
    assert get_feature_store() == FeatureStore(tmp_path / "features", 30 * 10**9)


@pytest.mark.parametrize(("text", "expected"), [("", 30 * 10**9), ("0", 0), ("0.5", 5 * 10**8)])
def test_limit_is_read_in_gigabytes(monkeypatch, text, expected):
    monkeypatch.setenv("WSSEG_CACHE_LIMIT_GB", text)
    assert get_feature_store().max_bytes == expected


@pytest.mark.parametrize("text", ["30GB", "0,5", "-1", "nan", "inf", "1e300"])
def test_invalid_limit_is_rejected(monkeypatch, text):
    monkeypatch.setenv("WSSEG_CACHE_LIMIT_GB", text)
    with pytest.raises(ParameterError, match=f"WSSEG_CACHE_LIMIT_GB must be .* not '{text}'"):
        get_feature_store()


def test_default_directory_is_the_users_cache(monkeypatch):
    monkeypatch.delenv("WSSEG_CACHE")
    assert get_cache_directory() == platformdirs.user_cache_path("wsseg")


def test_weights_stay_local_if_the_cache_is_a_url(monkeypatch):
    monkeypatch.setenv("WSSEG_CACHE", "ram://cache")
    assert format_location(get_feature_store().directory) == "ram://cache/features"
    assert get_weights_directory() == platformdirs.user_cache_path("wsseg") / "weights"


def test_list_cached_files_omits_users_files(tmp_path):
    own_names = [
        f"features/{FINGERPRINT}.tfrecord",
        f"features/.{FINGERPRINT}.partial",
        f"predictions/{FINGERPRINT}.size",
        f"weights/{FINGERPRINT}/config.json",
        f"weights/{FINGERPRINT}/model.safetensors",
    ]
    user_names = [
        f"{FINGERPRINT}.tfrecord",
        "features/train.tfrecord",
        f"weights/{FINGERPRINT}/notes.txt",
        "weights/custom/model.safetensors",
    ]
    for name in own_names + user_names:
        write_file(tmp_path / name, "")
    assert set(list_cached_files()) == {tmp_path / name for name in own_names}


@pytest.mark.parametrize("name", ["features", "weights", f"weights/{FINGERPRINT}"])
def test_cache_is_in_use_while_one_of_its_directories_is_locked(tmp_path, name):
    with lock_shared(tmp_path / name):
        assert is_cache_in_use()
    assert not is_cache_in_use()
