"""Which files a review reads, and how grave a finding in each must be."""

from dataclasses import dataclass
from functools import cached_property

from pathspec import GitIgnoreSpec

from pipeline_worker.git.diff import FileDiff
from pipeline_worker.settings.repository import RepoConfig
from pipeline_worker.settings.review import SEVERITIES, PathSettings, Severity

PATTERNS = {
    "lock file": """package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock deno.lock
        poetry.lock uv.lock pdm.lock Pipfile.lock pylock.toml pixi.lock conda-lock.yml Cargo.lock go.sum
        go.work.sum Gemfile.lock composer.lock mix.lock pubspec.lock Podfile.lock Package.resolved
        packages.lock.json gradle.lockfile flake.lock .terraform.lock.hcl MODULE.bazel.lock""",
    "vendored": """/vendor/ /third_party/ /third-party/ /Pods/ _vendor/ node_modules/ bower_components/
        .yarn/releases/""",
    "generated": """*.min.js *.min.css *.js.map *.css.map *.pb.go *.pb.cc *.pb.h *_pb2.py *_pb2.pyi
        *_pb2_grpc.py zz_generated*.go *.g.dart *.freezed.dart *.Designer.cs __generated__/""",
}


@dataclass
class Selection:
    config: RepoConfig

    def why_left_out(self, file: FileDiff) -> str:
        """Empty if it is to be read. A "generated" header never counts, as anybody can write one."""
        unreadable = {"submodule": file.submodule, "Git LFS": file.lfs, "binary or over 16 MB": file.binary}
        if reason := next((name for name, holds in unreadable.items() if holds), ""):
            return reason
        skip = next((rule.skip for rule in self._rules_for(file.path) if rule.skip is not None), None)
        if skip is not None:
            return "`skip` is set" * skip
        if file.generated or file.vendored:
            return "generated" if file.generated else "vendored"
        return next((name for name, spec in self._usual.items() if spec.match_file(file.path)), "")

    def floor(self, path: str) -> Severity:
        own = (rule.severity for rule in self._rules_for(path) if rule.severity)
        return next(own, self.config.review.severity)

    def admits(self, path: str, severity: Severity) -> bool:
        return SEVERITIES.index(severity) <= SEVERITIES.index(self.floor(path))

    def _rules_for(self, path: str) -> list[PathSettings]:
        """The winning one first."""
        return [rule for rule, spec in reversed(self._rules) if spec.match_file(path)]

    @cached_property
    def _rules(self) -> list[tuple[PathSettings, GitIgnoreSpec]]:
        return [(rule, GitIgnoreSpec.from_lines(rule.match)) for rule in self.config.paths]

    @cached_property
    def _usual(self) -> dict[str, GitIgnoreSpec]:
        return {name: GitIgnoreSpec.from_lines(patterns.split()) for name, patterns in PATTERNS.items()}
