import pytest

from cxrflow.errors import CxrflowError, ImageError
from cxrflow.imaging.decode import read_image
from cxrflow.imaging.folders import image_files, walk
from tests.support.images import write


def test_a_link_upwards_does_not_bring_in_a_sibling_export(tmp_path):
    write(tmp_path, {"exports/ward/normal/1.png": "", "exports/other/covid/2.png": ""})
    (tmp_path / "exports/ward/normal/up").symlink_to("../..")
    (tmp_path / "exports/ward/normal/top").symlink_to(tmp_path)
    (tmp_path / "shortcut").symlink_to("exports/ward")
    assert walk(tmp_path / "exports/ward") == walk(tmp_path / "shortcut") == ["normal/1.png"]


def test_a_second_name_for_a_folder_is_followed_and_links_that_multiply_are_refused(tmp_path):
    for level in range(30):
        write(tmp_path, {f"{level}/x.png": ""})
        for name in "ab" * bool(level):
            (tmp_path / f"{level}/{name}").symlink_to(f"../{level - 1}")
    assert walk(tmp_path / "1") == ["a/x.png", "b/x.png", "x.png"]
    with pytest.raises(CxrflowError, match="more than 4 times"):
        walk(tmp_path / "29")


@pytest.mark.parametrize("target", ["gone.png", "2.png"])
def test_a_dangling_link_stops_a_copy_but_is_one_refusal_among_answers(tmp_path, target):
    (write(tmp_path, {"1.png": ""}) / "2.png").symlink_to(target)
    with pytest.raises(CxrflowError, match="not there"):
        walk(tmp_path)
    assert image_files([tmp_path]) == [tmp_path / "1.png", tmp_path / "2.png"]
    with pytest.raises(ImageError, match="cannot be read"):
        read_image(tmp_path / "2.png")
