from heatcount.training.data.schedules import OneStream, TwoStreams


def test_the_benchmarks_rgbtcc_runs_have_the_released_lengths():
    assert TwoStreams(51, 0, 1, seed=0).steps_in(400) == 20_400
    assert OneStream(51, 979, 1, seed=0, labeled_epochs=10).steps_in(400) == 402_210


def test_two_streams_pass_over_every_image_and_the_labelled_order_ignores_the_other_stream():
    both, alone = ([TwoStreams(6, size, 3, seed=1).draw(step) for step in range(4)] for size in (12, 0))
    assert [draw.labeled for draw in both] == [draw.labeled for draw in alone]
    assert sorted(both[0].labeled + both[1].labeled) == sorted(both[2].labeled + both[3].labeled) == [*range(6)]
    assert both[0].labeled != both[2].labeled
    assert sorted(index for draw in both for index in draw.unlabeled) == [*range(12)]
    assert [draw.epoch for draw in both] == [0, 0, 1, 1]


def test_one_stream_opens_with_labels_alone_and_then_flags_each_image_by_itself():
    draws = [OneStream(3, 8, 2, seed=1, labeled_epochs=2).draw(step) for step in range(10)]
    assert [draw.epoch for draw in draws] == [0, 0, 1, 1, 2, 2, 2, 2, 2, 2]
    assert not any(draw.unlabeled for draw in draws[:4])
    assert sorted(index for draw in draws[4:] for index in draw.labeled) == [*range(3)]
    assert sorted(index for draw in draws[4:] for index in draw.unlabeled) == [*range(8)]
    assert any(draw.labeled and draw.unlabeled for draw in draws)
