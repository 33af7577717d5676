import shutil

from heatcount.data import open_dataset
from heatcount.training.checkpoint import read_metadata
from heatcount.training.lineage import lessons_of, with_known_labels
from tests.support import QUICK


def known(model, folder, split):
    samples = open_dataset(folder).split(split)
    return len(with_known_labels(lessons_of(read_metadata(model)), folder.name, samples))


def test_a_student_carries_its_teachers_labels_even_in_a_renamed_copy(cli, synthetic, trained, tmp_path):
    few = ["train", synthetic, *QUICK, "--labeled", "10%", "--steps", 1]
    cli.ok(*few, "--method", "supervised", "--out", tmp_path / "alone")
    cli.ok(*few, "--teacher", trained, "--out", tmp_path / "taught")
    renamed = shutil.copytree(synthetic, tmp_path / "renamed")
    assert (known(tmp_path / "alone", renamed, "train"), known(tmp_path / "taught", renamed, "train")) == (2, 20)
    assert known(tmp_path / "taught", renamed, "test") == 0


def test_a_model_from_before_digests_is_known_by_its_sets_names(synthetic, tmp_path):
    assert known("lite", shutil.copytree(synthetic, tmp_path / "MSRS"), "train") == 20
    assert known("lite", shutil.copytree(synthetic, tmp_path / "frames"), "train") == 0
