from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.made_up.plans import assert_legal, floor_plans, venues
from wocbots.crowd.agent import Agent
from wocbots.crowd.arena.floor_plan import FloorPlan, Passage, Room, open_floor
from wocbots.crowd.arena.policies import Policies
from wocbots.crowd.arena.ruling import Proposal, Ruling, majority, rule_on
from wocbots.crowd.crowd import Settings
from wocbots.crowd.local_walk import take_walk
from wocbots.crowd.rules.paper.rules import venue_of
from wocbots.errors import InputError
from wocbots.toml_files import read_floor_plan

BUILDING = Path(__file__).parents[2] / "examples/arena/building.toml"
cells = st.tuples(st.integers(-1, 8), st.integers(-1, 4), st.integers(0, 2))


def walk_of(count, settings=None, **policies):
    agents = [
        Agent(f"a{number}", (f"c{number % 2}",), policies=Policies(**policies)) for number in range(count)
    ]
    venue = (
        venue_of(settings, agents)
        if settings and settings.rules == "paper"
        else (settings or Settings()).venue(agents)
    )
    return take_walk(venue, agents)


@given(
    venues(),
    st.sampled_from(["step", "leap", "follow:agent-01", "toward:0,0,0"]),
    st.sampled_from(["random", "similar-apart"]),
)
def test_every_walk_is_legal_whatever_the_agents_want(venue, movement, placement):
    assert_legal(
        take_walk(venue, [Agent(name, (), policies=Policies(placement, movement)) for name in venue.columns])
    )


@given(floor_plans(), st.lists(st.tuples(st.sampled_from("abcde"), cells), max_size=60))
def test_arbitrary_proposals_never_break_the_rules(plan, wishes):
    positions = {}
    for agent, cell in wishes:
        ruling, here = rule_on(plan, positions, [Proposal(agent, (cell,))]), positions.get(agent)
        others = sum(at == cell for name, at in positions.items() if name != agent)
        legal = cell in plan.room_of and (
            others < 2 and cell in [here, *plan.neighbours[here]] if here else not others
        )
        assert ruling.positions == (positions | {agent: cell} if legal else positions)
        assert bool(ruling.refusals) != legal
        positions = ruling.positions
        assert max(Counter(positions.values()).values(), default=0) <= 2


def test_two_agents_cannot_both_take_a_cells_last_place():
    positions = {"host": (1, 1, 0), "a": (0, 1, 0), "b": (2, 1, 0)}
    ruling = rule_on(open_floor(5), positions, [Proposal(name, ((1, 1, 0),)) for name in "ab"])
    assert ruling.positions == positions | {"a": (1, 1, 0)}
    assert [(each.agent, each.reason) for each in ruling.refusals] == [("b", "full")]


def test_a_wall_stops_a_step_and_a_door_or_stairs_lets_it_through():
    plan = read_floor_plan(BUILDING)
    moves = {
        ((3, 1, 0), (4, 1, 0)): False,
        ((3, 0, 0), (4, 0, 0)): True,
        ((0, 0, 0), (0, 0, 1)): True,
        ((1, 0, 0), (1, 0, 1)): False,
    }
    assert {
        move: not rule_on(plan, {"a": move[0]}, [Proposal("a", move[1:])]).refusals for move in moves
    } == moves


def test_a_peer_that_rules_falsely_is_outvoted_and_with_no_majority_nobody_moves():
    before, honest, false = {"a": (0, 0, 0)}, Ruling({"a": (1, 0, 0)}), Ruling({"a": (5, 5, 0)})
    assert majority(before, [false, honest, honest]) == honest
    assert majority(before, [false, honest]).positions == before


@pytest.mark.parametrize("count", [2, 3, 4, 5, 11, 26])
def test_under_the_default_rules_each_agent_meets_eight_others_or_all_and_no_pair_meets_twice(count):
    walk = walk_of(count)
    assert min(map(len, walk.partners.values())) == min(8, count - 1) and len(walk.partners) == count
    assert len({(each.caller, each.guest) for each in walk.meetings}) == len(walk.meetings)
    assert walk.meetings[-1].step == len(walk.paths["a0"]) - 1


def test_under_paper_rules_the_arena_and_the_walk_have_the_stated_sizes():
    walk = walk_of(26, Settings("paper"))
    assert (walk.plan.rooms[0].depth, walk.plan.rooms[0].width, len(walk.paths["a0"])) == (7, 8, 11)
    assert len(walk_of(26, Settings("paper", most_meetings=7)).meetings) == 7


def test_a_walk_depends_on_the_seed_alone():
    assert walk_of(8) == walk_of(8) != walk_of(8, Settings(seed=1))


def test_similar_agents_start_nearer_together_than_apart():
    def steps_to_the_nearest_alike(placement):
        for seed in range(5):
            paths = walk_of(12, Settings("paper", seed), placement=placement).paths
            starts = {paths[f"a{number}"][0] for number in range(0, 12, 2)}
            yield from (min(abs(a[0] - b[0]) + abs(a[1] - b[1]) for b in starts - {a}) for a in starts)

    together, random, apart = (
        sum(steps_to_the_nearest_alike(each)) for each in ("similar-together", "random", "similar-apart")
    )
    assert 30 == together < random < apart


def test_agents_reach_a_target_through_doors_and_stairs():
    walk = walk_of(2, Settings("paper", plan=read_floor_plan(BUILDING), steps=30), movement="toward:4,2,1")
    assert [path[-1] for path in walk.paths.values()] == [(4, 2, 1)] * 2


def test_a_target_outside_a_shrunken_arena_becomes_the_nearest_cell():
    walk = walk_of(2, Settings("paper"), movement="toward:3,3,0")
    assert [path[-1] for path in walk.paths.values()] == [(1, 1, 0)] * 2


def test_teleporting_is_legal_only_where_the_plan_allows_it():
    assert not walk_of(8, Settings("paper"), movement="teleport").refusals
    with pytest.raises(InputError, match="a teleports, which the floor plan forbids"):
        Settings(plan=open_floor(8)).require_arena_for(
            [Agent("a", ("c",), policies=Policies(movement="teleport"))]
        )
    assert rule_on(
        replace(open_floor(8), teleport=True), {"a": (0, 0, 0)}, [Proposal("a", ((3, 3, 0),))]
    ).positions == {"a": (3, 3, 0)}


def test_a_users_policy_loaded_by_name_changes_the_walk():
    ordinary, own = walk_of(8, Settings("paper")), walk_of(8, Settings("paper"), movement="hug-the-wall")
    assert [path[0] for path in own.paths.values()] == [path[0] for path in ordinary.paths.values()]
    assert (
        max(path[-1][0] for path in own.paths.values())
        <= 1
        < max(path[-1][0] for path in ordinary.paths.values())
    )


@pytest.mark.parametrize(
    ("rooms", "passages", "message"),
    [
        ([Room("hall", 2, 2), Room("vault", 2, 2, x=2)], [], 'No one can reach the room "vault"'),
        ([Room("hall", 2, 2), Room("den", 2, 2, x=1)], [], '"hall" and "den" overlap'),
        ([Room("hall", 0, 2)], [], "at least 1"),
        ([Room("hall", 3, 3)], [Passage((0, 0, 0), (9, 0, 0))], "in no room"),
        ([Room("hall", 3, 3)], [Passage((0, 0, 0), (2, 2, 0))], "can't be joined"),
        ([Room("hall", 1000, 1000)], [], "at most 100,000 cells"),
    ],
)
def test_a_faulty_floor_plan_is_refused(rooms, passages, message):
    with pytest.raises(InputError, match=message):
        FloorPlan(tuple(rooms), tuple(passages))
