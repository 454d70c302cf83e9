"""Agents' containers on a Docker engine. Only what bears our label is ever touched."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal

from docker import DockerClient
from docker.errors import ImageNotFound, NotFound

from wocbots.errors import InputError, NotFoundError, StateError, did_you_mean
from wocbots.launch.container_health import wait_until_joined
from wocbots.launch.container_spec import CERTS, LABEL, ContainerSpec, container_name, state_volume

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
    _require_image(engine, spec.image)
    fingerprint = spec.fingerprint(engine.images.get(spec.image).id)
    old = _ours(engine.containers.get, container_name(spec.name))
    if old and old.status == "running" and old.labels.get(f"{LABEL}.plan") == fingerprint:
        return "renewed" if _renew(old, spec) else "kept"
    with ExitStack() as undo:
        new = _create(engine, spec, fingerprint, undo)
        if old and old.status in ("running", "restarting"):
            undo.callback(old.start)
            undo.callback(new.stop)  # before that, since it may have the port
            old.stop()
        new.start()
        wait_until_joined(new, spec.name, seconds)
        new.update(restart_policy={"Name": "unless-stopped"})  # sooner, and a mistake would start it for ever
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
    if abandoned := _ours(engine.containers.get, draft):
        abandoned.remove(v=True, force=True)
    if not _ours(engine.volumes.get, state_volume(spec.name)):
        undo.callback(engine.volumes.create(state_volume(spec.name), labels={LABEL: spec.name}).remove)
    container = engine.containers.create(name=draft, **spec.settings(fingerprint))
    undo.callback(container.remove, v=True, force=True)
    for folder, archive in spec.archives():
        container.put_archive(folder, archive)
    return container


def _containers(engine: DockerClient, label: str) -> list[Container]:
    return engine.containers.list(all=True, filters={"label": label}, ignore_removed=True)


def _ours(get: Callable[[str], Any], name: str) -> Any:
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


def _require_image(engine: DockerClient, image: str) -> None:
    try:
        engine.images.get(image)
    except ImageNotFound:
        raise InputError(
            f'The engine has no image "{image}". Build it there from deploy/Dockerfile, '
            "bring it with `docker pull` or `docker load`, or name another with --image."
        ) from None
