from pathlib import Path

import numpy as np

from heatcount.adaptation.folds import CrossValidation, Fold, LabeledFrame, are_neighbours
from heatcount.data import Sample


def picture(seed):
    return np.random.default_rng(seed).integers(-60, 60, (128, 160)).astype(np.int16)


def frame(number, points):
    return LabeledFrame(Sample(str(number), Path(f"{number}.jpg"), None), picture(number), np.asarray(points, float))


def crowd(seed, people=8):
    return np.random.default_rng(seed).uniform(0, 0.7, (people, 2))


def ids(frames):
    return [int(each.sample.id) for each in frames]


def test_unrelated_frames_are_held_out_once_each_in_runs():
    folds = CrossValidation.of([frame(number, crowd(number)) for number in range(7)]).folds
    assert [ids(fold.held_out) for fold in folds] == [[0, 1, 2], [3, 4], [5, 6]]
    assert ids(folds[1].training) == [0, 1, 2, 5, 6]


def test_neighbours_stay_together_whatever_their_names():
    frames = [frame(number, crowd(number % 3) + 0.002 * (number // 3)) for number in range(9)]
    validation = CrossValidation.of(frames)
    assert [ids(fold.held_out) for fold in validation.folds] == [[0, 3, 6], [1, 4, 7], [2, 5, 8]]
    assert len(set(validation.scenes.values())) == 3


def test_one_unbroken_clip_is_cut_with_a_gap():
    frames = [frame(number, crowd(0) + np.array([0.01 * number, 0])) for number in range(9)]
    folds = CrossValidation.of(frames).folds
    assert (ids(folds[1].held_out), ids(folds[1].training)) == ([3, 4, 5], [0, 1, 7, 8])


def test_dense_crowds_are_no_neighbours_by_chance():
    assert not are_neighbours(frame(0, crowd(0, 2000)), frame(1, crowd(1, 2000)))
    assert are_neighbours(frame(0, crowd(0, 300)), frame(1, crowd(0, 300) + 0.003))


def test_no_fold_learns_from_empty_frames_alone():
    folds = CrossValidation.of([frame(0, crowd(0)), frame(1, np.empty((0, 2)))]).folds
    assert [ids(fold.training) for fold in folds] == [[0]]


def test_an_unlabelled_neighbour_of_a_held_out_frame_does_not_train_its_fold():
    nearly = picture(1)
    nearly[:20] = 0
    near, far = frame(8, []).sample, frame(9, []).sample
    assert Fold([frame(0, [])], [frame(1, [])]).unlabeled({near: nearly, far: picture(9)}) == [far]
