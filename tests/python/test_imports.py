"""The package's modules import one way, from the top of their files."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "python/cubedock"

# A module imports only those before it. Annotations may name any, under `if TYPE_CHECKING`.
LAYERS = {
    "values": "_native _errors _records _dtypes _numbers _host_values _views _places _compiling",
    "other libraries' arrays": "_libraries _foreign _conversion",
    "tensors": "_current _sharing _buffer _export _operators _printing _tensor _accesses",
    "arrays as tensors": "_source _transfer _output",
    "streams and devices": "_stream _policies _config _runtime",
    "fused steps": "_operands _forms _traced _trace",
    "calls": "_choice _interop _pickling _call _signatures _guests _short_way _operate",
    "operations": "_creation _shaping _quantized _quantized_matmul _matmul _kernel",
    "formulas": "_elementwise _reduce _normalize _fusion",
    "indices": "_index _sort",
    "a tensor's methods": "_subscripts _wiring",
    "sequences": "random _rope _scan _attention",
    "the language's values": "lang._trace lang._kinds lang._handles lang._values lang._types",
    "its functions": "lang._functions lang._memory lang._builtins",
    "the program around a kernel": "lang._syntax lang._watch lang._host lang._parameters",
    "interpreting": "lang._joins lang._flow lang._expressions lang._statements lang._interpreter",
    "kernels": "lang._variants lang._kernel lang",
    "inside PyTorch": "_torch_allocator torch._state torch._guest torch._packing torch._operator",
    "its operators": "torch._natives torch._matmul torch._calls torch._dynamo",
    "its layers": "torch._linear torch._blocks torch._fixed torch._quantized_layer torch._layers",
    "the package": "torch __init__ __main__",
}
ORDER = " ".join(LAYERS.values()).split()


def name_of(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


def modules_in(node, importer):
    """The package's own modules that a statement imports."""
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        first = importer.split(".")[0]
        is_inside = first in ("lang", "torch") and node.level == 1
        folder = f"cubedock.{first}" if is_inside else "cubedock" if node.level else ""
        names = [".".join(filter(None, [folder, node.module, alias.name])) for alias in node.names]
    else:
        return []
    paths = [name.split(".")[1:] for name in names if name.split(".")[0] == "cubedock"]
    choices = ([".".join(path[:2]), ".".join(path[:1]), "__init__"] for path in paths)
    return [next(name for name in choice if name in ORDER) for choice in choices]


def faults_of(module, source):
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            continue
        for node in ast.walk(statement):
            for imported in modules_in(node, module):
                if (module, imported) == ("_compiling", "torch._dynamo"):
                    continue  # Late and upwards, so that only PyTorch's compiler imports PyTorch.
                if ORDER.index(imported) >= ORDER.index(module):
                    yield f"{module} imports {imported}, which is above it"
                elif node is not statement:
                    yield f"{module} imports {imported} late"


def test_every_module_has_its_layer():
    assert sorted(map(name_of, [*PACKAGE.rglob("*.py"), *PACKAGE.glob("*.pyi")])) == sorted(ORDER)


def test_no_import_runs_upwards():
    files = PACKAGE.rglob("*.py")
    assert [fault for path in files for fault in faults_of(name_of(path), path.read_text())] == []


@pytest.mark.parametrize(
    "source",
    [
        "from ._matmul import matmul",
        "from . import _native, _runtime",
        "import cubedock",
        "from cubedock import matmul",
        "from cubedock._stream import Stream",
        "def method():\n    from ._errors import Error",
    ],
)
def test_each_wrong_way_is_seen(source):
    assert len(list(faults_of("_tensor", source))) == 1
