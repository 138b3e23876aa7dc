"""Rendering the chart, and standing in for the kubelet that would start its containers."""

import json
import re
import subprocess
from base64 import b64decode
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/pipeline-worker"


def by_name(text):
    """Such as `Deployment/pipeline-worker-web`."""
    return {f"{one['kind']}/{one['metadata']['name']}": one for one in YAML(typ="safe").load_all(text) if one}


def pod_of(objects, part):
    kind = "StatefulSet" if part == "redis" else "Deployment"
    return objects[f"{kind}/pipeline-worker-{part}"]["spec"]["template"]["spec"]


@pytest.fixture
def helm(need):
    def helm(*arguments, values=None):
        argv = [need("helm"), *arguments, CHART, "--values", "-"]
        return subprocess.run(argv, input=json.dumps(values or {}), capture_output=True, text=True)

    return helm


@pytest.fixture
def render(helm):
    def render(values=None, *options):
        result = helm("template", "pipeline-worker", *options, values=values)
        assert result.returncode == 0, result.stderr
        return by_name(result.stdout)

    return render


class Container:
    """Its command and environment as rendered, with volumes in a folder and every address on loopback."""

    def __init__(self, objects, part, folder):
        self._objects, pod = objects, pod_of(objects, part)
        [self.spec] = pod["containers"]
        self._moved = {"0.0.0.0": "127.0.0.1"}
        self._moved |= {name.split("/")[1]: "127.0.0.1" for name in objects if name.startswith("Service/")}
        volumes = {volume["name"]: volume for volume in pod.get("volumes", [])}
        for mount in self.spec["volumeMounts"]:
            self._fill(folder / mount["mountPath"][1:], volumes.get(mount["name"], {}))
        self._folder, self.env = folder, {}
        for source in self.spec.get("envFrom", []):
            self.env |= self._secret(source["secretRef"]["name"])
        for variable in self.spec["env"]:
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                self.env[variable["name"]] = self._secret(reference["name"])[reference["key"]]
            else:
                self.env[variable["name"]] = self._expand(variable["value"])
        self.argv = [self._expand(word) for word in self.spec["command"] + self.spec["args"]]

    def probe_url(self, kind):
        get = self.spec[f"{kind}Probe"]["httpGet"]
        [port] = [one["containerPort"] for one in self.spec["ports"] if one["name"] == get["port"]]
        return f"http://127.0.0.1:{port}{get['path']}"

    def _fill(self, folder, volume):
        folder.mkdir(parents=True, exist_ok=True)
        if source := volume.get("configMap"):
            for item in source["items"]:
                (folder / item["path"]).write_text(
                    self._objects[f"ConfigMap/{source['name']}"]["data"][item["key"]]
                )

    def _secret(self, name):
        secret = self._objects[f"Secret/{name}"]
        return secret.get("stringData") or {
            key: b64decode(text).decode() for key, text in secret["data"].items()
        }

    def _expand(self, text):
        if text.startswith("/"):
            return f"{self._folder}{text}"
        for there, here in self._moved.items():
            text = text.replace(there, here)
        return re.sub(r"\$\((\w+)\)", lambda found: self.env[found[1]], text)
