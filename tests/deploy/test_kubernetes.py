"""The charts in deploy/helm, installed on a real cluster by the commands of docs/guides/deploying/kubernetes.md.

The cluster is the one that `kubectl` uses, and the addresses of its Services must be in reach of this process.
The tests make a namespace, and delete it at the end. They are skipped unless this is set:

    WOCBOTS_TEST_LOAD    a command that gives the cluster the images that `docker save` writes to its input
"""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path
from threading import Event

import pandas as pd
import pytest

from tests.deploy import guides
from tests.deploy.hosts import DEPLOY, ROOT, eventually, run
from tests.deploy.openssl import self_signed
from tests.deploy.postgres_image import POSTGRES_IMAGE, make_postgres_image

pytestmark = pytest.mark.skipif(
    "WOCBOTS_TEST_LOAD" not in os.environ, reason="WOCBOTS_TEST_LOAD names no cluster"
)

NAMESPACE = "wocbots-test"
PODS = ("crowd-0", "crowd-1", "bank-0", "bank-1")
PAGE = (ROOT / "docs/guides/deploying/kubernetes.md").read_text()
VALUES = dict(re.findall(r"Write `(\w+\.yaml)`.*?```yaml\n(.*?)```", PAGE, re.DOTALL))

# A second party has what the guide leaves out: one node, its models in a volume, and each aggregator's address.
BUREAU = """
wocbots certs issue bureau --role party
kubectl create secret generic bureau-certs --from-file certs/bureau
kubectl create secret generic bureau-data --from-file bureau.csv
helm install bureau deploy/helm/party --values bank.yaml --set replicas=1,certsSecret=bureau-certs \
  --set database.url=,database.passwordSecret=,database.caSecret=,'join={crowd-0:50051,crowd-1:50051}' \
  --set data.source=/data/bureau.csv,data.volume.secret.secretName=bureau-data
"""


class Shell:
    """Runs commands in a folder that has the charts and examples, and in the tests' namespace."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("deploy", "examples"):
            (folder / name).symlink_to(ROOT / name)
        (context,) = json.loads(run("kubectl", "config", "view", "--minify", "--output=json"))["contexts"]
        context["context"]["namespace"] = NAMESPACE
        (folder / "context").write_text(json.dumps({"contexts": [context]}))
        self.env = {
            "KUBECONFIG": f"{folder / 'context'}:{os.environ.get('KUBECONFIG', Path.home() / '.kube/config')}",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }

    def __call__(self, *commands):
        return run("bash", "-ec", "\n".join(commands), cwd=self.folder, env=self.env)

    def get(self, what):
        return json.loads(self(f"kubectl get {what} --output json"))

    @contextmanager
    def job(self, command):
        with subprocess.Popen(shlex.split(command), env=os.environ | self.env) as process:
            try:
                yield
            finally:
                process.terminate()


@pytest.fixture(scope="module")
def images(first):
    """Those of the guide, with a second tag to upgrade to."""
    names = []
    for command in guides.BUILD:
        run(*shlex.split(command), "--build-arg=BASE", cwd=ROOT)
        name = re.search(r"--tag (\S+):1", command)[1]
        first.docker("tag", f"{name}:1", f"{name}:2")
        names += [f"{name}:1", f"{name}:2"]
    make_postgres_image(first)
    first.save(*names, POSTGRES_IMAGE, to=shlex.split(os.environ["WOCBOTS_TEST_LOAD"]))
    first.docker("rmi", "--no-prune", *names)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """With the files that the guide's reader brings or writes."""
    shell = Shell(folder := tmp_path_factory.mktemp("kubernetes"))
    self_signed(folder / "database.crt", folder / "database.key", "DNS:postgres")
    self_signed(folder / "https.crt", folder / "https.key", "DNS:localhost")
    for name, text in (
        VALUES | {f"{user}.password": f"password of {user}" for user in ("crowd", "bank")}
    ).items():
        (folder / name).write_text(text)
    return shell


@pytest.fixture(scope="module")
def first_answer(images, shell):
    """Follows the guide as far as its `curl`, in a namespace that admits only restricted pods."""
    with ExitStack() as undo:
        shell(f"kubectl create namespace {NAMESPACE}")
        undo.callback(shell, f"kubectl delete namespace {NAMESPACE} --wait=false")
        undo.callback(
            lambda: print(shell("kubectl get pods", "kubectl logs -l app.kubernetes.io/name --prefix"))
        )
        shell(f"kubectl label namespace {NAMESPACE} pod-security.kubernetes.io/enforce=restricted")
        shell("kubectl create secret tls postgres --cert database.crt --key database.key")
        eventually(lambda: shell(f"kubectl apply --filename {Path(__file__).with_name('postgres.yaml')}"))
        shell(*guides.SECRETS, "kubectl wait --for condition=Ready pod/postgres --timeout 5m")
        shell(BUREAU, *guides.INSTALL, "kubectl wait --for condition=Ready pod/bureau-0 --timeout 5m")
        with shell.job(guides.FORWARD[0].removesuffix("&")):
            eventually(lambda: socket.create_connection(("127.0.0.1", 50051)).close())
            printed = shell(*guides.TRAIN)
        yield json.loads(printed.splitlines()[-1])


@pytest.fixture
def calling(first_answer, shell):
    """While its block runs, `curl` asks the Service about one new customer after another, and never retries."""
    held = (
        set(pd.read_csv(shell.folder / f"{party}.csv", dtype=str)["customer"]) for party in ("bank", "bureau")
    )
    customers = sorted(set.intersection(*held))
    token = (shell.folder / "web.token").read_text().strip()
    curl = [
        *(
            "curl",
            "--silent",
            "--show-error",
            "--fail-with-body",
            "--max-time",
            "30",
            "--cacert",
            "https.crt",
        ),
        *(
            "--connect-to",
            f"::{shell.get('service/crowd')['spec']['clusterIP']}:",
            "https://localhost:8443/v1/predict",
        ),
        *("-H", f"Authorization: Bearer {token}", "-H", "Content-Type: application/json", "--data"),
    ]

    def ask(ids):
        body = json.dumps({"rows": [{"customer": each} for each in ids]})
        done = subprocess.run([*curl, body], cwd=shell.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + done.stdout
        return json.loads(done.stdout)["verdicts"]

    def keep_asking(stop, verdicts):
        for customer in cycle(customers):
            verdicts += ask([customer])
            if stop.wait(0.1):
                return

    @contextmanager
    def calling():
        stop, verdicts = Event(), []
        with ThreadPoolExecutor(1) as pool:
            asking = pool.submit(keep_asking, stop, verdicts)
            try:
                yield
            finally:
                stop.set()
            asking.result()
        got = pd.DataFrame(verdicts)
        print(f"{len(got)} calls")
        assert len(got) > 5 and [each for each in got["absent"] if each] == []
        assert got["decision"].is_unique and got["decision"].is_monotonic_increasing
        undisturbed = [each["probability"] for each in ask(got["id"])]
        assert got["probability"].tolist() == pytest.approx(undisturbed, abs=1e-6)

    return calling


def wait_until_replaced(shell, before):
    def replaced_and_ready():
        for name, old in before.items():
            pod = shell.get(f"pod/{name}")
            (container,) = pod["status"]["containerStatuses"]
            assert pod["metadata"]["uid"] != old["metadata"]["uid"] and container["ready"]
            assert container["restartCount"] == 0

    eventually(replaced_and_ready)


@pytest.mark.parametrize(("chart", "values"), [("aggregator", "crowd.yaml"), ("party", "bank.yaml")])
def test_the_charts_pass_helms_lint(shell, chart, values):
    assert "0 chart(s) failed" in shell(f"helm lint --strict {DEPLOY / 'helm' / chart} --values {values}")


@pytest.mark.parametrize(
    ("chart", "mistake", "message"),
    [
        (
            "aggregator --values crowd.yaml",
            "database.url=",
            "Several replicas share their records in PostgreSQL",
        ),
        ("aggregator --values crowd.yaml", "database.url=postgresql://me:secret@host/crowd", "database.url"),
        ("aggregator --values crowd.yaml", "https.secret=", "Set either https.secret"),
        ("aggregator --values crowd.yaml", "replica=3", "replica"),
        ("party --values bank.yaml", "join=null", "Set join to a list"),
        ("party --values bank.yaml", "certsSecret=", "Set certsSecret"),
    ],
)
def test_a_mistake_in_the_values_is_named(shell, chart, mistake, message):
    assert re.search(
        f"(?s)Error: .*{message}", shell(f"! helm template a deploy/helm/{chart} --set {mistake} 2>&1")
    )


def test_the_guide_leads_to_a_verdict_from_four_pods_that_can_write_only_scratch_files(first_answer, shell):
    (verdict,) = first_answer["verdicts"]
    assert (verdict["prediction"], verdict["decision"], verdict["absent"]) in [("no", 1, {}), ("yes", 1, {})]
    for pod in PODS:
        assert shell(f"kubectl exec {pod} -- find /certs /opt /state /tmp -maxdepth 0 -writable") == "/tmp"
    for budget in ("crowd", "bank"):
        status = shell.get(f"poddisruptionbudget/{budget}")["status"]
        assert (status["expectedPods"], status["desiredHealthy"]) == (2, 1)


@pytest.mark.parametrize("pod", PODS)
def test_curl_keeps_getting_verdicts_while_a_pod_is_deleted(calling, shell, pod):
    before = {pod: shell.get(f"pod/{pod}")}
    with calling():
        shell(f"kubectl delete pod {pod}")
        wait_until_replaced(shell, before)


def test_curl_keeps_getting_verdicts_while_both_charts_are_upgraded_at_once(calling, shell):
    before = {pod: shell.get(f"pod/{pod}") for pod in PODS}
    with calling(), ThreadPoolExecutor() as pool:
        list(pool.map(shell, guides.UPGRADE))
        wait_until_replaced(shell, before)
    assert {shell.get(f"pod/{pod}")["spec"]["containers"][0]["image"][-2:] for pod in PODS} == {":2"}
