"""Saving settings into a file that a person also edits."""

import pytest

from pipeline_worker.errors import BadInput
from pipeline_worker.settings.load import config_path, load_settings
from pipeline_worker.settings.save import save_settings

OWN = "# Mine\nlimits:\n  run: 2  # enough\n"


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "pipeline-worker").mkdir()
    return {"XDG_CONFIG_HOME": str(tmp_path)}


@pytest.mark.parametrize(
    "content", [OWN.encode(), b"\xef\xbb\xbf" + OWN.replace("\n", "\r\n").encode(), b"# Mine"]
)
def test_comments_and_other_keys_stay_and_odd_values_come_back_unchanged(environment, content):
    config_path(environment).write_bytes(content)
    before = load_settings(environment=environment)

    path = save_settings(
        {"github": {"private_key": "a: b\n# c", "token": "123"}, "shadow": True}, environment
    )
    save_settings({"shadow": None}, environment)

    after = load_settings(environment=environment)
    assert (after.limits, after.shadow) == (before.limits, False)
    assert [one.get_secret_value() for one in (after.github.private_key, after.github.token)] == [
        "a: b\n# c",
        "123",
    ]
    assert "# Mine" in path.read_text()


def test_a_bad_value_is_refused_and_the_file_is_left_as_it_was(environment):
    config_path(environment).write_text(OWN)

    with pytest.raises(BadInput, match=r"limits\.run"):
        save_settings({"limits": {"run": -1}}, environment)

    assert config_path(environment).read_text() == OWN
