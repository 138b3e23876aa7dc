"""Values as people type them, which must not be taken in silence for something else."""

import pytest

from pipeline_worker.errors import BadInput
from pipeline_worker.guard import protected_paths
from pipeline_worker.settings.load import load_settings
from pipeline_worker.settings.repository import RepoConfig
from pipeline_worker.yamlfile import load_yaml


def operators(text):
    return load_settings(environment={}, saved=text.encode())


def repositorys(text):
    return load_yaml(RepoConfig, text.encode(), "config.yml")


def test_a_path_may_start_with_a_dot_and_a_repository_end_as_its_clone_does():
    extra = repositorys("protected: [./billing/]").protected

    assert protected_paths(["billing/tax.py", "docs/billing/tax.py"], extra) == ["billing/tax.py"]
    assert operators("repositories: {exclude: [acme/shop.git]}").repositories.exclude == ["acme/shop"]


@pytest.mark.parametrize(
    ("read", "text", "remedy"),
    [
        (repositorys, "protected: [“billing/”]", r":1: `protected\[0\]`.*straight"),
        (repositorys, r"protected: [src\billing]", "separated by /"),
        (repositorys, r"checks: [{name: t, run: t, paths: ['src\']}]", r"`checks\[0\].paths\[0\]`"),
        (operators, "repositories: {exclude: ['https://github.com/acme/shop']}", "no host"),
        (operators, "repositories: {exclude: [acme]}", r"acme/\*"),
        (operators, "repositories: {exclude: ['acme/a, acme/b']}", "one path"),
        (operators, "gitlab: {token: $GITLAB_TOKEN}", "not expanded"),
        (operators, "data_dir: $HOME/bot", "Write ~/"),
        (operators, "data_dir: ~no-such-user", "Write ~/"),
    ],
)
def test_a_value_that_could_never_work_is_refused_with_its_remedy(read, text, remedy):
    with pytest.raises(BadInput, match=remedy):
        read(text)


def test_a_pasted_line_counts_and_a_public_address_needs_no_scheme(tmp_path):
    (file := tmp_path / "env").write_text("A=1\n\ufeffPIPELINE_WORKER_PUBLIC_URL=Bot.example.com/\n")

    assert load_settings(file, environment={}, saved=b"").public_url == "https://bot.example.com"
