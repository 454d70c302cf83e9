"""Seeded play by a careless hand on a bad link: the real page in Chromium, against the real service.

The test keeps both clocks and carries each of the page's calls itself, so a seed always plays the same game.
What the player chose is worked out here, from what the hand did and what the screen showed.
"""

import json
import random
from collections import Counter, defaultdict

import httpx
import pytest

from tests.e2e.games.pages import join, stop_clock

STAGE_SECONDS = 10
SETTINGS = f"""
team.groups = [2]
rounds = {{ training = 0, interaction = 1000 }}
timers = {{ briefing = 1, first = {STAGE_SECONDS}, revise = {STAGE_SECONDS}, feedback = 0.5 }}
bots.treatments = ["none"]
"""
HOLD_CALLS = """
window.calls = [];
window.fetch = (path, { headers, body }) =>
    new Promise((resolve, reject) => calls.push({ request: { path, headers, body }, resolve, reject }));
"""
EXCHANGE = """async (replies) => {
    const answered = replies.map((reply, index) => [reply, calls[index]]).filter(([reply]) => reply);
    calls = calls.filter((_, index) => !replies[index]);
    for (const [{ status, content }, { resolve, reject }] of answered) {
        if (status) resolve({ status, ok: status === 200, json: async () => content });
        else reject(new TypeError("The link is down."));
    }
    await scheduler.yield(); // the page acts on the replies
    const { round, stage } = document.querySelector("#turn").dataset;
    const slider = document.querySelector("#slider");
    const { x, y, width, height } = slider.getBoundingClientRect();
    return {
        calls: calls.map(({ request }) => request),
        stage: [Number(round), stage],
        open: slider.checkVisibility() && !slider.disabled,
        value: slider.value / 100,
        online: document.querySelector("#offline").hidden,
        box: [x, y + height / 2, width],
    };
}"""
LOST = {"status": 0}
NOTICING_SECONDS = 0.6  # a press that comes sooner after a stage has gone was meant for that stage


class Play:
    def __init__(self, room, page, http, seed):
        self.room, self.page, self.http, self.random = room, page, http, random.Random(seed)
        self.link, self.hand = "good", None  # the hand is None, "mouse" or an arrow key
        self.screen = {"calls": [], "stage": None, "open": False}
        self.submitted, self.let_go = defaultdict(list), defaultdict(list)  # by round and stage
        self.seen = set()  # stages that were on screen
        self.unsure = set()  # stages in which a call may still be on its way
        self.forgotten = set()  # stages in which a reload may have lost a call
        self.gesture = None  # the stage that the hand is answering, if it began in that one
        self.moved, self.last_stage_gone = False, 0
        self.stage, self.time_is_up = self.stage_now(), 0
        self.happened = Counter()

    def stage_now(self):
        return self.room.game.step.round, self.room.game.step.stage

    def step(self):
        weights = {self.wait: 6, self.change_link: 1 if self.link == "good" else 3, self.reload: 0.2}
        if self.hand:
            weights |= {self.move: 5, self.release: 5}
        elif self.screen["open"]:
            weights |= {self.press: 8, self.submit: 3}
        (event,) = self.random.choices(list(weights), list(weights.values()))
        event()
        self.exchange()

    def meant_stage(self):
        has_noticed = self.room.now - self.last_stage_gone >= NOTICING_SECONDS
        return self.screen["stage"] if self.screen["open"] and has_noticed else None

    def press(self):
        self.hand = self.random.choice(["mouse", "mouse", "ArrowLeft", "ArrowRight"])
        self.gesture, self.moved = self.meant_stage(), False
        if self.hand == "mouse":
            self.move()
            self.page.mouse.down()
        self.move()

    def move(self):
        before = self.screen["value"]
        if self.hand == "mouse":
            x, y, width = self.screen["box"]
            self.page.mouse.move(x + self.random.uniform(0.05, 0.95) * width, y)
        elif self.hand:
            self.page.keyboard.down(self.hand)
        self.look([])
        self.moved |= self.screen["value"] != before
        self.happened["a gesture outlasts its stage"] += bool(
            self.hand and self.screen["open"] and not self.gesture
        )

    def release(self):
        if self.hand and self.gesture and self.moved:
            self.let_go[self.gesture].append(self.screen["value"])
        if self.hand:
            self.page.mouse.up() if self.hand == "mouse" else self.page.keyboard.up(self.hand)
        self.hand = self.gesture = None

    def submit(self):
        """Press Enter, and often again a moment later."""
        for _ in range(self.random.choice([1, 2])):
            self.exchange()
            if stage := self.meant_stage():
                self.submitted[stage].append(self.screen["value"])
            self.happened["a press comes too soon"] += self.screen["open"] and not stage
            self.page.keyboard.press("Enter")
            self.exchange()
            self.wait(0.25)

    def change_link(self):
        self.link = (
            self.random.choice(["cut", "cut", "loses replies", "slow"]) if self.link == "good" else "good"
        )

    def reload(self):
        if self.screen["stage"] in self.unsure:
            self.forgotten.add(self.screen["stage"])
        self.page.reload()
        self.gesture, self.last_stage_gone = None, 0
        self.screen |= {"stage": None, "open": False}
        self.release()
        self.link = "good"
        self.happened["reload"] += 1

    def wait(self, seconds=None):
        seconds = seconds or self.random.choice([0.25, 1, 1, 3, 7, 7])
        self.room.now += seconds
        self.room.do(self.room.controller.tick)
        self.check_closed_stage()
        self.room.do(self.answer_for_mate)
        self.check_closed_stage()
        self.page.clock.fast_forward(int(1000 * seconds))

    def answer_for_mate(self):
        """The team-mate answers at once, so the stage would close as soon as the service gave up on our player."""
        if self.room.turn(mate := self.room.connected[0]).asked:
            self.room.answer(mate, 0.5)

    def exchange(self):
        """Carry the page's calls, in any order, until it has only a watch that waits for news."""
        replies = []
        while True:
            self.look(replies)
            calls = self.screen["calls"]
            carried = {
                at: self.carry(**calls[at]) for at in self.random.sample(range(len(calls)), len(calls))
            }
            replies = [carried[at] for at in range(len(calls))]
            if not any(replies):
                return

    def carry(self, path, headers, body=None):
        if self.link == "cut" or (self.link == "slow" and body):
            return LOST if self.link == "cut" else None
        path, _, after = path.partition("?after=")
        response = self.http.request("POST" if body else "GET", path, headers=headers, content=body)
        self.check_closed_stage()
        if self.link == "loses replies":
            return LOST
        is_news = not after or response.json()["version"] != after
        return {"status": response.status_code, "content": response.json()} if is_news else None

    def look(self, replies):
        before, self.screen = self.screen["stage"], self.page.evaluate(EXCHANGE, replies)
        stage = self.screen["stage"] = tuple(self.screen["stage"])
        if before and before != stage:
            self.gesture = None
            if before[1] in ("first", "revise"):
                self.last_stage_gone = self.room.now
        if self.screen["open"]:
            self.seen.add(stage)
        if self.link != "good":
            self.unsure.add(stage)
        elif stage == self.stage and not self.screen["calls"][1:] and self.screen["online"]:
            self.unsure.discard(stage)

    def check_closed_stage(self):
        stage, ran_out = self.stage, self.room.now >= self.time_is_up
        if stage == self.stage_now():
            return
        self.stage, self.time_is_up = self.stage_now(), self.room.now + STAGE_SECONDS
        scored = self.room.game.answers.get((2, *stage))
        submitted, let_go = self.submitted[stage], self.let_go[stage]
        story = json.dumps({"stage": stage, "scored": scored, "submitted": submitted, "let go": let_go})
        if scored in submitted:
            self.happened["a submit counts"] += 1
        elif stage in self.seen:
            assert ran_out, f"The stage closed early on a player who had seen it: {story}"
            assert scored is None or scored in let_go, f"The player did not choose this: {story}"
            self.happened["nothing counts" if scored is None else "the slider counts"] += 1
        else:
            assert scored is None, story
        if stage not in self.unsure | self.forgotten:
            assert scored == next(iter(submitted or let_go[-1:]), None), f"A good link lost a choice: {story}"


@pytest.mark.parametrize("seed", range(2))
def test_the_scored_value_was_submitted_or_had_been_let_go_of_when_time_ran_out(
    served_room_with, visit, seed
):
    room = served_room_with(SETTINGS)
    room.do(room.enter)
    join(page := visit(room.url))
    page.wait_for_selector("#briefing")
    page.add_init_script(HOLD_CALLS)
    stop_clock(page)
    with httpx.Client(base_url=room.url, trust_env=False) as http:
        play = Play(room, page, http, seed)
        for _ in range(250):
            play.step()
    assert len(+play.happened) == 6, play.happened
