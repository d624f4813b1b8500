"""A test may skip when a dependency is missing, but not when demur itself fails to import."""

import ast
from pathlib import Path


def modules_skipped_on(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("importorskip"):
            yield ast.literal_eval(node.args[0])


def test_no_test_skips_on_a_module_of_our_own():
    skipped_on = [
        (path.name, module)
        for path in Path(__file__).parent.rglob("*.py")
        for module in modules_skipped_on(path)
    ]
    assert any(module == "torch" for _, module in skipped_on)
    assert [one for one in skipped_on if one[1].partition(".")[0] in ("demur", "tests")] == []
