"""What an empty label means."""

import numpy as np
import pytest
from PIL import Image

import nforest

nan = np.nan
HEADER = "scorer,me,me,me,me,me,me\nbodyparts,a,a,b,b,c,c\ncoords,x,y,x,y,x,y\n"


@pytest.fixture
def project(tmp_path):
    for video in ("one", "two"):
        (tmp_path / "labeled-data" / video).mkdir(parents=True)
        for frame in range(3):
            Image.new("L", (200, 200)).save(tmp_path / f"labeled-data/{video}/img{frame}.png")
    rows = ["10,20,,,50,60", ",,30,40,,", ",,,,,"]
    text = "".join(f"labeled-data/one/img{n}.png,{row}\n" for n, row in enumerate(rows))
    (tmp_path / "labeled-data/one/CollectedData_me.csv").write_text(HEADER + text)
    return tmp_path


def test_an_empty_deeplabcut_label_is_hidden_unless_that_is_turned_off(project):
    np.testing.assert_array_equal(nforest.read_dataset(project).visible, [[1, 0, 1], [0, 1, 0]])
    assert np.isnan(nforest.read_dataset(project, unlabelled_hidden=False).visible).all()


@pytest.mark.parametrize("name", ["CollectedData_me.h5", "x.h5", "x.slp", "x.json", "x.csv"])
def test_it_stays_hidden_in_other_formats(project, name):
    notes = nforest.write_dataset(nforest.read_dataset(project), path := project / "out" / name)
    np.testing.assert_array_equal(nforest.read_dataset(path).visible, [[1, 0, 1], [0, 1, 0]])
    assert "visibility" not in " ".join(notes)


def test_a_part_that_a_folder_lacks_is_not_known_to_be_hidden(project):
    (project / "config.yaml").write_text("scorer: me\nbodyparts: [a, b, c]\n")
    (project / "labeled-data/two/CollectedData_me.csv").write_text(
        "scorer,me,me,me,me\nbodyparts,c,c,a,a\ncoords,x,y,x,y\nlabeled-data/two/img0.png,5,6,,\n"
    )
    np.testing.assert_array_equal(nforest.read_dataset(project).visible[2], [0, nan, 1])


def test_an_empty_cell_of_a_table_is_hidden_only_on_request(project):
    (path := project / "t.csv").write_text("image,X1,Y1,X2,Y2\nlabeled-data/one/img0.png,5,6,,\n")
    assert nforest.read_dataset(path)[0].visible is None
    assert nforest.read_dataset(path, unlabelled_hidden="always").visible.tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="true, false or always"):
        nforest.read_dataset(path, unlabelled_hidden="yes")
