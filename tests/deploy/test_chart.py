"""What the chart renders, and what it refuses to."""

import asyncio
import json
import tomllib

import kubernetes_validate
import pytest
from aiohttp import web
from ruamel.yaml import YAML

from tests.deploy.chart import CHART, ROOT, pod_of

QUEUE = {
    "type": "External",
    "external": {
        "metric": {"name": "pipeline_worker_queue_depth"},
        "target": {"type": "AverageValue", "averageValue": "4"},
    },
}
HTTPS_ONLY = [{"ports": [{"port": 443}]}]
EVERYTHING = {
    "image": {"repository": "registry.example.com/bot", "tag": "1", "pullSecrets": ["registry"]},
    "settings": {"limits": {"overall": 100}},
    "bubblewrap": {
        "enabled": True,
        "seccompProfile": {"type": "Localhost", "localhostProfile": "bwrap.json"},
    },
    "web": {"autoscaling": {"enabled": True}, "egress": HTTPS_ONLY, "podAnnotations": {"a": "b"}},
    "worker": {
        "image": {"tag": "1-node"},
        "autoscaling": {"enabled": True, "metrics": [QUEUE]},
        "disruptionBudget": {"maxUnavailable": "50%"},
        "cache": {"type": "ephemeral", "storageClass": "fast"},
        "egress": HTTPS_ONLY,
        "serviceAccountName": "bot",
        "extraEnv": [{"name": "TZ", "value": "UTC"}],
        "extraVolumes": [{"name": "tools", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "tools", "mountPath": "/opt/tools"}],
        "podLabels": {"team": "ci"},
        "nodeSelector": {"pool": "ci"},
        "tolerations": [{"key": "ci", "operator": "Exists"}],
    },
    "ingress": {"enabled": True, "host": "bot.example.com", "className": "traefik", "tlsSecret": "tls"},
    "networkPolicy": {"webFrom": [{"namespaceSelector": {"matchLabels": {"role": "ingress"}}}]},
    "redis": {"storageClass": "fast", "nodeSelector": {"pool": "data"}},
    "privateCA": {"pem": "first line\nsecond line\n"},
    "proxy": {"url": "http://proxy.example.com:3128"},
}
EXTERNAL = {
    "redis": {
        "bundled": False,
        "existingSecret": "redis",
        "external": {"host": "db.test", "username": "bot"},
    },
    "worker": {"cache": {"type": "existingClaim", "existingClaim": "cache"}},
    "privateCA": {"existingSecret": "authority"},
    "proxy": {"existingSecret": "proxy"},
}
LEAST = {
    "redis": {"bundled": False},
    "networkPolicy": {"enabled": False},
    "privateCA": {"existingConfigMap": "authority"},
    **{half: {"existingSecret": "", "disruptionBudget": {"enabled": False}} for half in ("web", "worker")},
}


def variables(pod):
    return {one["name"]: one.get("value") for one in pod["containers"][0]["env"]}


@pytest.mark.parametrize(
    ("values", "kubernetes"), [({}, "1.30"), (EVERYTHING, "1.36"), (EXTERNAL, "1.33"), (LEAST, "1.37")]
)
def test_it_lints_and_fits_the_kubernetes_schemas(helm, render, values, kubernetes):
    linted = helm("lint", "--strict", values=values)

    assert linted.returncode == 0, linted.stdout
    for one in render(values).values():
        assert kubernetes_validate.validate(one, kubernetes, strict=True)


def test_by_default_nothing_is_privileged_and_only_workers_get_their_secret(render):
    objects = render()

    assert [name for name, one in objects.items() if '"pipeline-worker-worker"}' in json.dumps(one)] == [
        "Deployment/pipeline-worker-worker"
    ]
    for pod in (pod_of(objects, part) for part in ("web", "worker", "redis")):
        assert pod["securityContext"]["runAsNonRoot"]
        assert not pod["automountServiceAccountToken"]
        assert pod["containers"][0]["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }


def test_one_switch_gives_workers_alone_what_bubblewrap_needs(render):
    without, objects = render(), render({"bubblewrap": {"enabled": True}})
    worker = pod_of(objects, "worker")
    context = worker["containers"][0]["securityContext"]

    assert (worker["hostUsers"], context["procMount"]) == (False, "Unmasked")
    assert context["seccompProfile"] == context["appArmorProfile"] == {"type": "Unconfined"}
    assert variables(worker)["PIPELINE_WORKER_SANDBOX__MODE"] == "bubblewrap"
    assert all(pod_of(objects, part) == pod_of(without, part) for part in ("web", "redis"))


def test_the_halves_have_their_own_scale_and_image(render):
    objects = render(EVERYTHING | {"web": {"replicas": 3}})

    assert objects["Deployment/pipeline-worker-web"]["spec"]["replicas"] == 3
    assert "replicas" not in objects["Deployment/pipeline-worker-worker"]["spec"]
    assert objects["HorizontalPodAutoscaler/pipeline-worker-worker"]["spec"]["metrics"] == [QUEUE]
    images = [pod_of(objects, half)["containers"][0]["image"] for half in ("web", "worker")]
    assert images == ["registry.example.com/bot:1", "registry.example.com/bot:1-node"]
    assert variables(pod_of(objects, "web"))["PIPELINE_WORKER_PUBLIC_URL"] == "https://bot.example.com"


def test_an_external_redis_replaces_the_bundled_one(render):
    objects = render(EXTERNAL)
    url = variables(pod_of(objects, "worker"))["PIPELINE_WORKER_REDIS_URL"]

    assert url == "rediss://bot:$(REDIS_PASSWORD)@db.test:6379/0"
    assert not [name for name in objects if name.endswith("-redis")]
    assert "PIPELINE_WORKER_REDIS_URL" not in variables(pod_of(render(LEAST), "worker"))


def discovery(objects):
    """The pages from which a client learns that a cluster knows these objects' kinds."""
    pages = {"/version": {"gitVersion": "v1.36.0"}, "/api": {"versions": ["v1"]}, "/apis": {"groups": []}}
    for version, kind in {(one["apiVersion"], one["kind"]) for one in objects.values()}:
        group, _, number = version.rpartition("/")
        path = f"/apis/{version}" if group else f"/api/{version}"
        if group and path not in pages:
            pages["/apis"]["groups"].append(
                {"name": group, "versions": [{"groupVersion": version, "version": number}]}
            )
        listed = pages.setdefault(path, {"groupVersion": version, "resources": []})
        listed["resources"].append({"name": f"{kind.lower()}s", "kind": kind, "namespaced": True})
    return pages


async def test_an_upgrade_keeps_the_redis_password(render, aiohttp_raw_server):
    name, objects = "Secret/pipeline-worker-redis", render()
    installed = objects[name]
    pages = discovery(objects) | {"/api/v1/namespaces/default/secrets/pipeline-worker-redis": installed}

    async def cluster(request):
        return web.json_response(pages.get(request.path, {}), status=200 if request.path in pages else 404)

    address = f"http://127.0.0.1:{(await aiohttp_raw_server(cluster)).port}"
    options = (
        "--is-upgrade",
        "--dry-run=server",
        "--disable-openapi-validation",
        "--kube-apiserver",
        address,
    )
    upgraded = await asyncio.to_thread(render, {}, *options)

    assert upgraded[name]["data"] == installed["data"] != render()[name]["data"]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"workers": {"replicas": 2}}, "'workers' not allowed"),
        ({"worker": {"replicas": "many"}}, "/worker/replicas"),
        ({"settings": {"github": {"private_key": "dummy"}}}, "Move it to a variable in a Secret"),
        ({"web": {"existingSecret": "pipeline-worker-worker"}}, "Make one for each"),
        ({"ingress": {"enabled": True}}, "Set ingress.host"),
        ({"redis": {"external": {"host": "db.test"}}}, "set redis.bundled to false"),
        ({"proxy": {"url": "http://me:dummy@proxy.test"}}, "proxy.existingSecret"),
        ({"privateCA": {"pem": "text", "existingSecret": "authority"}}, "only one of"),
        ({"web": {"autoscaling": {"minReplicas": 9}}}, "above maxReplicas"),
    ],
)
def test_mistaken_values_are_refused_with_a_remedy(helm, values, said):
    result = helm("template", values=values)

    assert result.returncode != 0
    assert said in result.stderr


def test_the_chart_has_the_packages_version():
    chart = YAML().load(CHART / "Chart.yaml")

    assert chart["appVersion"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
