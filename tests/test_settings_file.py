import pytest

from napari_plast import PlastError, Settings
from napari_plast.settings.combining import apply_settings_file

FILES = {
    "a.toml": '[input]\nplate_map = "map.csv"\n[spots]\nthreshold = 2\n',
    "a.JSON": '{"input": {"plate_map": "map.csv"}, "spots": {"threshold": 2}}',
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_changes_only_what_it_names_and_its_paths_count_from_it(name, tmp_path):
    (tmp_path / name).write_text(FILES[name], encoding="utf-8-sig")
    base = Settings().with_changes("spots", size=3)
    found = apply_settings_file(base, tmp_path / name)
    assert (found.spots.size, found.spots.threshold) == (3, 2)
    assert found.input.plate_map == tmp_path / "map.csv"


@pytest.mark.parametrize(
    ("text", "cause"), [("[spots", "Cannot read"), ("[spots]\nsise = 2", "no such setting")]
)
def test_a_wrong_file_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(PlastError, match=cause):
        apply_settings_file(Settings(), tmp_path / "a.toml")
