"""Identities, through touching, crossing and loss."""

import json

import numpy as np
import pytest
from arena import LENGTH, Animal, Arena

import nforest

CENTRE = 400 + 300j


def played(film, whole_photo=False, **options):
    arena = Arena(whole_photo)
    return arena.play(nforest.Tracker(arena, smooth=False, **options), film)


def assert_followed(results, film, most_lost):
    """Row n is on animal n, the right way round, wherever it has a shape."""
    lost = np.array([found.lost for found in results])
    truth = np.array([[(a or Animal(np.nan)).points for a in animals] for animals in film])
    assert all(found.ids.tolist() == list(range(len(film[0]))) for found in results)
    assert np.allclose(
        np.array([found.points for found in results])[~lost], truth[~lost], atol=0.01
    )
    assert lost.sum() <= most_lost


@pytest.mark.parametrize("degrees", [20, 45, 90, 135, 180])
@pytest.mark.parametrize("speeds", [(4, 4), (2, 8), (8, 2), (0, 5), (5, 0), (15, 15)])
def test_identities_hold_where_one_passes_under_another(degrees, speeds):
    headings, reach = (1, np.exp(1j * np.radians(degrees))), 250 // max(speeds)
    film = [
        [Animal(CENTRE + n * speed * way, way) for speed, way in zip(speeds, headings, strict=True)]
        for n in range(-reach, reach)
    ]
    covered = sum(abs(top.place - under.place) < 0.45 * LENGTH for top, under in film)
    assert_followed(played(film, count=2), film, covered)


def test_two_that_walk_side_by_side_stay_two():
    gaps = 26 + abs(np.arange(-40, 40))
    film = [
        [Animal(100 + 300j + 5 * n), Animal(100 + (300 + gap) * 1j + 5 * n)]
        for n, gap in enumerate(gaps)
    ]
    assert_followed(played(film, count=2), film, 0)


def test_two_that_swap_sides_out_of_view_keep_their_ids():
    film = [[Animal(CENTRE + 6 * n), Animal(CENTRE + 30j - 6 * n, -1)] for n in range(-25, 25)]
    film[17:33] = [[None, None]] * 16
    assert_followed(played(film, count=2), film, 32)


def test_an_animal_comes_back_anywhere_however_long_it_was_away():
    stays, leaves = Animal(100 + 100j), Animal(CENTRE)
    film = [[stays, leaves]] * 3 + [[stays, None]] * 100 + [[stays, Animal(700 + 500j, 1j)]] * 3
    assert_followed(played(film, count=2), film, 100)
    assert played(film + film[-3:] * 9, find=True)[-1].ids.tolist() == [0, 2]


def test_a_leap_loses_no_frame_and_takes_no_spare_id():
    film = [[Animal(CENTRE), None]] * 3 + [[Animal(100 + 100j), None]] * 3
    assert_followed(played(film, count=2), film, 6)


def test_an_animal_that_is_head_for_tail_recovers_at_once():
    film = [[Animal(CENTRE)]] * 3 + [[Animal(CENTRE, -1)]] * 3
    assert_followed(played(film, count=1), film, 0)


def test_a_hard_pose_is_kept_while_the_finder_sees_it():
    film = [[Animal(CENTRE)], [Animal(CENTRE, 1, 0.01, -1)], [Animal(CENTRE, 1, 0.01, -5)]]
    assert [len(found) for found in played(film, find=True)] == [1, 1, 0]


def test_a_pose_that_grows_harder_is_kept_for_longer_than_a_sudden_one():
    fading = [[Animal(CENTRE, 1, 0.01, real)] for real in [-1] * 12 + [-6, -9]]
    found = played([[Animal(CENTRE)], *fading], count=1)
    assert [one.lost[0] for one in found[-3:]] == [False, False, True]


def test_a_reflection_gives_way_to_the_animal_and_a_third_animal_is_ignored():
    reflection, animal = Animal(100 + 100j, 1, 0.3, 0.5), Animal(CENTRE)
    results = played([[reflection]] * 5 + [[reflection, animal]] * 5, whole_photo=True)
    assert all(found.ids.tolist() == [0] for found in results)
    assert np.allclose(results[-1].points[0], animal.points)
    film = [[animal]] * 2 + [[animal, Animal(100 + 100j, real=9)]] * 40
    assert_followed(played(film, count=1), [[animal]] * 42, 0)


def test_a_saved_state_goes_on_the_same():
    film = [[Animal(CENTRE + 3 * n), Animal(CENTRE + 4j * n, 1j)] for n in range(-30, 30)]
    arena = Arena()
    first, second = (nforest.Tracker(arena, count=2) for _ in range(2))
    arena.play(first, film[:30])
    second.restore(json.loads(json.dumps(first.state())))
    for own, other in zip(arena.play(first, film[30:]), arena.play(second, film[30:]), strict=True):
        np.testing.assert_array_equal(own.points, other.points)


def test_a_lost_row_is_blank_and_harmless(shipped, face):
    tracker = nforest.Tracker(shipped, count=2)
    found = tracker.update(face)
    assert found.ids.tolist() == [0, 1] and found.lost.tolist() == [False, True]
    assert np.isnan(found.boxes[1]).all() and found.hidden[1].all() and found.confidence[1] == 0
    assert (nforest.draw(face, found) == nforest.draw(face, found.take([0]))).all()
    assert np.isnan(nforest.head_pose(found)).tolist() == [[False] * 3, [True] * 3]
    assert tracker.update(face * 0).lost.all()


@pytest.mark.parametrize("count", [0, 1.5, True, "2", 1001])
def test_a_count_is_a_whole_number(shipped, count):
    with pytest.raises(ValueError, match="count is"):
        nforest.Tracker(shipped, count=count)


def test_smoothing_never_holds_an_animal_back():
    arena, film = Arena(), [[Animal(CENTRE + 0.2 * n + 0.05j * (-1) ** n)] for n in range(20)]
    points = np.array(
        [found.points[0] for found in arena.play(nforest.Tracker(arena, count=1), film)]
    )
    lag = np.linalg.norm(points - [animal.points for (animal,) in film], axis=2)
    assert 0.2 < lag.max() < 0.251 and abs(np.diff(points[5:, :, 1], axis=0)).max() < 0.09
