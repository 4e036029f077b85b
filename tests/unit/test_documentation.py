"""The docs' links must resolve, and `docs/api.md` must cover the public API."""

import dataclasses
import inspect
import re
import typing
from pathlib import Path

import pytest

import wsseg_tf

PROJECT_ROOT = Path(__file__).parents[2]
PAGES = [*sorted(PROJECT_ROOT.glob("*.md")), *sorted(PROJECT_ROOT.glob("docs/**/*.md"))]
API_REFERENCE = (PROJECT_ROOT / "docs" / "api.md").read_text(encoding="utf-8")

CODE_BLOCK_PATTERN = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
HEADING_PATTERN = re.compile(r"^#+ (.+)$", re.MULTILINE)
# A target with a scheme, such as https:, is not relative.
RELATIVE_LINK_PATTERN = re.compile(r"\]\((?![a-z]+:)([^)\s]+)\)")

PUBLIC_OBJECTS = {name: getattr(wsseg_tf, name) for name in wsseg_tf.__all__}
FUNCTIONS = {name: value for name, value in PUBLIC_OBJECTS.items() if inspect.isfunction(value)}
# The heading of each callable's section, and the name that its signature has there.
CALLABLES = [
    *((name, name, function) for name, function in FUNCTIONS.items()),
    ("DataSource", "DataSource", wsseg_tf.DataSource),
    ("Segmenter", "Segmenter.load", wsseg_tf.Segmenter.load),
    ("Segmenter", "segmenter", wsseg_tf.Segmenter.__call__),
]


def read_prose(path):
    return CODE_BLOCK_PATTERN.sub("", path.read_text(encoding="utf-8"))


def list_anchors(path):
    """Returns the anchors that GitHub generates for the headings of a Markdown file."""
    headings = HEADING_PATTERN.findall(read_prose(path))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_link_valid(page, link):
    relative_path, _, anchor = link.partition("#")
    target = page.parent / relative_path if relative_path else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


def get_api_section(heading):
    match = re.search(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", API_REFERENCE, re.MULTILINE | re.DOTALL)
    assert match, f"docs/api.md has no heading '{heading}'"
    return match[1]


def format_signature(name, function):
    """Returns the signature without annotations or `self`, and with double-quoted strings."""
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}".replace("'", '"')


def list_result_classes():
    functions = [*FUNCTIONS.values(), wsseg_tf.Segmenter.__call__]
    classes = {typing.get_type_hints(function)["return"] for function in functions}
    return sorted({*classes, wsseg_tf.Progress}, key=lambda result_class: result_class.__name__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    links = RELATIVE_LINK_PATTERN.findall(read_prose(page))
    assert [link for link in links if not is_link_valid(page, link)] == []


def test_link_check_rejects_missing_file_and_anchor(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## The recipe `best`\n\n```sh\n# A comment\n```\n")
    assert is_link_valid(page, "page.md#the-recipe-best")
    assert not is_link_valid(page, "#a-comment")
    assert not is_link_valid(page, "missing.md")


def test_readme_links_every_page():
    links = RELATIVE_LINK_PATTERN.findall(read_prose(PROJECT_ROOT / "README.md"))
    pages = [f"docs/{path.name}" for path in PROJECT_ROOT.glob("docs/*.md")]
    assert set(pages) - set(links) == set()


@pytest.mark.parametrize("name", wsseg_tf.__all__)
def test_api_reference_lists_public_name(name):
    assert f"`{name}`" in API_REFERENCE or f"# {name}\n" in API_REFERENCE


@pytest.mark.parametrize(
    ("heading", "name", "function"), CALLABLES, ids=[name for _, name, _ in CALLABLES]
)
def test_api_reference_describes_every_parameter(heading, name, function):
    section = get_api_section(heading)
    assert format_signature(name, function) in " ".join(section.split())
    parameter_names = set(inspect.signature(function).parameters) - {"self"}
    assert {name for name in parameter_names if f"`{name}`" not in section} == set()


@pytest.mark.parametrize("result_class", list_result_classes(), ids=lambda value: value.__name__)
def test_api_reference_describes_every_result_field(result_class):
    _, header, remainder = API_REFERENCE.partition(f"\n| `{result_class.__name__}` | Content")
    assert header, f"docs/api.md has no table of {result_class.__name__}"
    table = remainder.partition("\n\n")[0]
    field_names = [field.name for field in dataclasses.fields(result_class)]
    assert [name for name in field_names if f"`{name}`" not in table] == []
