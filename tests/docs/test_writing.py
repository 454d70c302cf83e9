"""The manual stays short, and says nothing that its source contradicts. `make lint` checks its links."""

import re

from docs.generate.commands import all_commands
from tests.deploy import guides
from tests.docs import test_pages
from tests.docs.manual import ROOT, RUNNABLE, blocks, commands_in, has_commands
from wocbots.privacy.budget import epsilon_of, rho_of

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md"))}
OF_OTHER_PROGRAMS = {"--build", "--volumes", "--set", "--quick", "--replicated"}
BY_HAND = {path: text for path, text in PAGES.items() if "`make reference` writes this page" not in text}


def test_every_command_has_an_example_in_its_help():
    assert [
        name for name, each in all_commands() if not re.search(rf"Examples?:\n.*{name}", each.help, re.DOTALL)
    ] == []


def test_the_pages_that_are_written_by_hand_have_fewer_than_35000_words():
    assert sum(len(text.split()) for text in BY_HAND.values()) < 35_000


def test_no_table_cell_is_a_paragraph():
    rows = [line for text in BY_HAND.values() for line in text.splitlines() if line.startswith("|")]
    assert [cell for row in rows for cell in row.split("|") if len(cell.split()) > 25] == []


def test_commands_stand_only_in_blocks_that_the_tests_run():
    for path, text in BY_HAND.items():
        languages = re.findall(r"^```(\w*)\n.*?^```", text, re.DOTALL | re.MULTILINE)
        assert set(languages) <= RUNNABLE | {"text", "json", "toml", "yaml"}, path


def test_every_page_with_commands_is_followed_by_some_test():
    followed = {ROOT / "docs" / page for page in (*test_pages.PAGES, *guides.PAGES)} | {ROOT / "README.md"}
    assert {path for path in (*BY_HAND, *ROOT.glob("*.md")) if has_commands(path)} == followed


def test_the_readme_gives_only_the_demo_which_a_test_runs_and_the_tests_themselves():
    given = [command for _, block in blocks(ROOT / "README.md") for command in commands_in(block)]
    assert [command.partition("#")[0].strip() for command in given] == ["make demo", "make test"]


def test_every_block_of_the_deployment_guides_is_used_by_a_deployment_test():
    tests = "".join(path.read_text() for path in (ROOT / "tests/deploy").glob("*.py"))
    names = {name for name in vars(guides) if name.isupper()} - {"PAGES"}
    assert names == set(re.findall(r"\bguides\.([A-Z_]+)", tests))


def test_every_flag_that_the_prose_names_exists():
    flags = {
        flag
        for _, command in all_commands()
        for each in command.params
        for flag in each.opts + each.secondary_opts
    }
    for path, text in BY_HAND.items():
        named = re.findall(
            r"`(?:(?:wocbots|train|fit|predict|evaluate|serve) [^`]*?)?(--[a-z-]+)[^`]*`", text
        )
        assert set(named) - flags <= OF_OTHER_PROGRAMS, path


def test_the_insurance_pages_four_trainings_fit_under_the_ceiling_as_it_says():
    page = (ROOT / "docs/tutorials/insurance.md").read_text()
    spent = re.findall(r"--epsilon ([\d.]+)", "".join(text for _, text in blocks("tutorials/insurance.md")))
    assert len(spent) == 4 and epsilon_of(sum(rho_of(float(each)) for each in spent)) < 8
    for each in (4, float(spent[0])):
        assert " | ".join(f"{epsilon_of(count * rho_of(each)):.2f}" for count in range(1, 5)) in page
