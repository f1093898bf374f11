from pathlib import Path

import pytest

from napari_plast import PlastError
from napari_plast.io.atomic import write_bytes
from napari_plast.io.outputs import protecting, writing_output
from napari_plast.io.peeking import peek, peeking_once


def write(path, text, **options):
    with writing_output(path, **options) as draft:
        draft.write_text(text)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def read_all(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["a.csv", "a.png", "a.tif"])
def test_our_own_unchanged_output_is_replaced(folder, name):
    write(folder / name, "first")
    write(folder / name, "second")
    assert read_all(folder) == {name: "second"}


@pytest.mark.parametrize("ending", ["csv", "xlsx", "pdf", "html", "zip"])
def test_another_file_and_an_edited_output_are_kept_beside(folder, ending, caplog):
    path = folder / f"a.{ending}"
    path.write_text("theirs")
    write(path, "first")
    path.write_text("edited")
    write(path, "second")
    kept = {f"a.kept-1.{ending}": "theirs", f"a.kept-2.{ending}": "edited"}
    assert read_all(folder) == {path.name: "second"} | kept
    assert f"is kept as a.kept-2.{ending}" in caplog.text


def test_images_inputs_and_read_only_files_are_refused(folder):
    for name in ("cells.TIF", "cells.png", "locked.csv"):
        (folder / name).write_text("theirs")
    (folder / "locked.csv").chmod(0o444)
    write(folder / "input.csv", "ours, then used as an input")
    (folder / "link.csv").symlink_to("input.csv")
    before = read_all(folder)
    for name in before:
        with protecting([folder / "input.csv"]), pytest.raises(PlastError, match="another name"):
            write(folder / name, "new")
    assert read_all(folder) == before


def test_overwrite_keeps_the_image_beside(folder):
    (folder / "mask.tif").write_text("theirs")
    write(folder / "mask.tif", "ours", overwrite=True)
    assert read_all(folder) == {"mask.tif": "ours", "mask.kept-1.tif": "theirs"}


def test_a_failure_halfway_leaves_the_file_as_it_was(folder):
    (folder / "a.csv").write_text("theirs")
    with pytest.raises(ZeroDivisionError), writing_output(folder / "a.csv") as draft:
        draft.write_text(str(1 / 0))
    assert read_all(folder) == {"a.csv": "theirs"}


def test_a_passing_sharing_violation_is_waited_out(folder, monkeypatch):
    replace, refusals = Path.replace, [PermissionError(13, "in use by another process")] * 2

    def replace_when_free(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_when_free)
    write_bytes(folder / "a.tif", b"saved")
    assert read_all(folder) == {"a.tif": "saved"}


def test_what_we_wrote_in_one_folder_says_nothing_of_another(folder):
    write(folder.parent / "a.csv", "the same")
    (folder / "a.csv").write_text("the same")
    write(folder / "a.csv", "new")
    assert read_all(folder) == {"a.csv": "new", "a.kept-1.csv": "the same"}


def test_an_input_is_protected_while_any_step_names_it_and_no_longer(folder):
    write(path := folder / "a.csv", "first")
    with protecting([path]), protecting([]), pytest.raises(PlastError, match="also an input"):
        write(path, "second")
    (folder / "link.csv").symlink_to(path)
    write(folder / "link.csv", "third")
    assert read_all(folder) == {"a.csv": "third", "link.csv": "third"}


def test_a_files_start_is_remembered_only_while_that_is_asked_for(tmp_path):
    (path := tmp_path / "file").write_bytes(b"first")
    with peeking_once():
        assert peek(path, 2) == (5, b"fi")
        assert peek(path, 4) == (5, b"firs")
        path.write_bytes(b"second")
        assert peek(path, 3) == (5, b"fir")
    assert peek(path, 3) == (6, b"sec")
