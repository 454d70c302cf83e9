"""The TOML files that describe a floor plan and a crowd's agents."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from wocbots.casting import Role
from wocbots.crowd.arena.floor_plan import Cell, FloorPlan, Passage, Room
from wocbots.data.read.toml import read_toml
from wocbots.errors import InputError

M = TypeVar("M", bound=BaseModel)


class _Passage(BaseModel, extra="forbid"):
    between: tuple[Cell, Cell]


class _Plan(BaseModel, extra="forbid"):
    room: tuple[Room, ...]
    door: tuple[_Passage, ...] = ()
    stairs: tuple[_Passage, ...] = ()
    teleport: bool = False


class _Agent(BaseModel, extra="allow"):
    columns: tuple[str, ...]
    name: str = ""


class _Agents(BaseModel, extra="allow"):
    agent: tuple[_Agent, ...] = ()


def read_floor_plan(path: Path) -> FloorPlan:
    plan = _read(path, _Plan)
    passages = tuple(Passage(*each.between) for each in (*plan.door, *plan.stairs))
    return FloorPlan(plan.room, passages, plan.teleport)


def read_agents(path: Path) -> tuple[list[Role], dict[str, Any]]:
    """Return each agent's role, and the traits that the file gives to all of them."""
    agents = _read(path, _Agents)
    roles = [Role(each.columns, each.name, each.model_extra or {}) for each in agents.agent]
    return roles, agents.model_extra or {}


def _read(path: Path, model: type[M]) -> M:
    try:
        return model.model_validate(read_toml(path))
    except ValidationError as error:
        faults = (f"{_place(fault['loc'])}: {fault['msg']}" for fault in error.errors()[:3])
        raise InputError(f"In {path}, {'; '.join(faults)}.") from error


def _place(path: tuple[str | int, ...]) -> str:
    return " ".join(str(part + 1) if isinstance(part, int) else part for part in path)
