import pytest

from needlesight import InputError
from needlesight.core.staging import staged_folder


def test_a_failure_leaves_earlier_results_and_no_new_folders(tmp_path):
    (tmp_path / "a").write_text("old")
    for out in (tmp_path, tmp_path / "new" / "deep"):
        with pytest.raises(KeyboardInterrupt), staged_folder(out, names=["a"]) as scratch:
            (scratch / "a").write_text("half")
            raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("a", "old")]


def test_a_run_replaces_all_of_the_last_and_nothing_else(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text("old")
    with staged_folder(tmp_path, names=["a", "b"]) as scratch:
        (scratch / "a").write_text("new")
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"a": "new", "c": "old"}


def test_an_input_is_safe_under_another_name(tmp_path):
    (tmp_path / "a").write_text("input")
    (tmp_path / "link").symlink_to(tmp_path / "a")
    with pytest.raises(InputError, match="is an input"), staged_folder(tmp_path, [tmp_path / "link"], ["a"]):
        pass
