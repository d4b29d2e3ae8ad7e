import re

from p2a_plugin.pipeline.options import get_parser
from tests.workspace import ROOT

# A package imports only from those on earlier lines.
LAYERS = """core
formats
phonetics
corpora
evaluation inputs
models
task inference
pages
pipeline
bin""".splitlines()
DEPTH = {name: depth for depth, line in enumerate(LAYERS) for name in line.split()}


def test_imports_point_one_way():
    for name in DEPTH:
        for path in (ROOT / "p2a_plugin" / name).rglob("*.py"):
            imported = set(re.findall(r"from p2a_plugin\.(\w+)", path.read_text("utf-8"))) - {name}
            assert all(DEPTH[other] < DEPTH[name] for other in imported), path


def test_the_help_names_every_option():
    parser = get_parser("p2a run")
    options = {action.option_strings[-1] for action in parser._actions if not action.help}
    assert len(options) > 30
    assert options <= set(re.findall(r"--\w+", parser.format_help()))
