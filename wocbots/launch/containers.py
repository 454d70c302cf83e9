"""Agents' containers on a Docker engine. Only containers and volumes with our label are ever touched."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal

from docker import DockerClient
from docker.errors import ImageNotFound, NotFound

from wocbots.errors import InputError, NotFoundError, StateError, UnreachableError, did_you_mean
from wocbots.launch.container_spec import CERTS, LABEL, ContainerSpec, container_name, state_volume

POLL_SECONDS = 0.3
Container = Any  # the Docker SDK has no types


@dataclass(frozen=True)
class Spawned:
    name: str
    state: str
    join: str
    advertise: str  # empty if it has no port
    image: str


def start_agent(
    engine: DockerClient, spec: ContainerSpec, seconds: float
) -> Literal["joined", "renewed", "kept"]:
    """Start the agent and wait for it to join, unless it runs as planned already. A failure changes nothing."""
    fingerprint = spec.fingerprint(_image_id(engine, spec.image))
    old = _find_ours(engine.containers.get, container_name(spec.name))
    if old and old.status == "running" and old.labels.get(f"{LABEL}.plan") == fingerprint:
        return "renewed" if _renew(old, spec) else "kept"
    with ExitStack() as undo:
        new = _create(engine, spec, fingerprint, undo)
        if old and old.status in ("running", "restarting"):
            undo.callback(old.start)
            undo.callback(new.stop)  # runs first, since the new one may hold the port
            old.stop()
        new.start()
        _wait_until_joined(new, spec.name, seconds)
        # Only now, or the engine would restart a misconfigured agent for ever.
        new.update(restart_policy={"Name": "unless-stopped"})
        undo.pop_all()
    if old:
        old.remove(v=True)
    new.rename(container_name(spec.name))
    return "joined"


def list_agents(engine: DockerClient) -> list[Spawned]:
    found = [
        Spawned(
            each.labels[LABEL],
            each.status if each.status != "running" or each.health == "unknown" else each.health,
            each.labels.get(f"{LABEL}.join", ""),
            each.labels.get(f"{LABEL}.advertise", ""),
            each.attrs["Config"]["Image"],
        )
        for each in _containers(engine, LABEL)
    ]
    return sorted(found, key=lambda each: each.name)


def stop_agent(engine: DockerClient, name: str, forget: bool) -> None:
    """Remove the agent's container, with its key and its copy of the data. `forget` removes its models too."""
    containers = _containers(engine, f"{LABEL}={name}")
    volumes = engine.volumes.list(filters={"label": f"{LABEL}={name}"}) if forget else []
    if not (containers or volumes):
        known = (each.name for each in list_agents(engine))
        raise NotFoundError(f'No agent "{name}" was spawned on this engine. {did_you_mean(name, known)}')
    for container in containers:
        container.stop()
        container.remove(v=True)
    for volume in volumes:
        volume.remove()


def _renew(container: Container, spec: ContainerSpec) -> bool:
    """Send the bundle if it has changed, and return whether it has. The agent takes it up without a restart."""
    chunks, _ = container.get_archive(CERTS)
    if spec.has_bundle(b"".join(chunks)):
        return False
    with spec.archive(CERTS) as archive:
        container.put_archive(CERTS, archive)
    return True


def _create(engine: DockerClient, spec: ContainerSpec, fingerprint: str, undo: ExitStack) -> Container:
    """Create the container under a temporary name, since the one that it replaces runs until this one is ready."""
    draft = f"{container_name(spec.name)}.new"
    if abandoned := _find_ours(engine.containers.get, draft):
        abandoned.remove(v=True, force=True)
    if not _find_ours(engine.volumes.get, state_volume(spec.name)):
        undo.callback(engine.volumes.create(state_volume(spec.name), labels={LABEL: spec.name}).remove)
    container = engine.containers.create(name=draft, **spec.settings(fingerprint))
    undo.callback(container.remove, v=True, force=True)
    for folder, archive in spec.archives():
        container.put_archive(folder, archive)
    return container


def _containers(engine: DockerClient, label: str) -> list[Container]:
    return engine.containers.list(all=True, filters={"label": label}, ignore_removed=True)


def _find_ours(get: Callable[[str], Any], name: str) -> Any:
    """Return the container or volume of this name, if there is one."""
    try:
        found = get(name)
    except NotFound:
        return None
    if LABEL not in (found.attrs.get("Config", found.attrs)["Labels"] or {}):
        raise StateError(
            f'The engine has a "{name}" that `wocbots spawn` did not make, so it is left alone. Rename or remove it.'
        )
    return found


def _image_id(engine: DockerClient, image: str) -> str:
    try:
        return engine.images.get(image).id
    except ImageNotFound:
        raise InputError(
            f'The engine has no image "{image}". Build it there from deploy/Dockerfile, '
            "bring it with `docker pull` or `docker load`, or name another with --image."
        ) from None


def _wait_until_joined(container: Container, name: str, seconds: float) -> None:
    """Wait for a passing health check. One after the deadline still counts, as the agent may just have joined."""
    deadline, seen = time.monotonic() + seconds, None
    while True:
        container.reload()
        if container.status != "running":
            raise StateError(f"{name} did not start. {_why_it_stopped(container)}")
        if (checks := container.attrs["State"]["Health"]["Log"]) and checks != seen:
            if checks[-1]["ExitCode"] == 0:
                return
            if time.monotonic() > deadline:
                reason = _why_unhealthy(checks[-1])
                raise UnreachableError(f"{name} did not join within {seconds:g} seconds. {reason}")
            seen = checks
        time.sleep(POLL_SECONDS)


def _why_unhealthy(check: dict[str, Any]) -> str:
    said = check["Output"].strip().removeprefix("Error: ")
    return "It was still starting, so give a longer --timeout." if said.startswith("No node") else said


def _why_it_stopped(container: Any) -> str:
    if container.attrs["State"]["OOMKilled"]:
        return "It ran out of memory."
    if not (said := container.logs(tail=1).decode(errors="replace").strip().removeprefix("Error: ")):
        return "Its log is empty. Check that --image is wocbots'."
    if said.startswith("No such option: --health-socket"):
        return "Its image is of an earlier release. Load this release's image on the engine."
    return said
