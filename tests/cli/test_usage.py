import pytest

from hsitools.testing import synthetic_scene


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("vectorise map.tif", "Did you mean `hsitools vectorize`?"),
        ("kmeans scene.tif", "Did you mean `hsitools run kmeans`?"),
        ("zzz", "No such command 'zzz'."),
        ("run scene.tif", "The method comes first, not 'scene.tif'. Give one of autocluster"),
        ("run -k 4 kmeans scene.tif", "The method comes first, not '-k'."),
        ("run kmean scene.tif", "Did you mean kmeans?"),
    ],
)
def test_a_mistyped_command_says_what_to_type(cli, line, hint):
    assert hint in cli(line, status=2).stderr


def test_help_needs_no_method(cli):
    assert "kmeans" in cli("run -h").stdout


def test_the_steps_for_a_new_plugin_install_what_its_tests_need(cli):
    assert 'pip install -e "./angles[test]"' in cli("new-plugin angles").stdout


def test_a_clustering_summary_does_not_speak_of_training_data(cli, tmp_path):
    synthetic_scene(classes=3).write(tmp_path / "scene.tif")
    summary = cli("run kmeans scene.tif -k 3").stdout
    assert "% of pixels are unlike those that the model was fitted on" in summary
    assert "training" not in summary
