"""Make machine code of a helper only inside the kernels that call it.

Left alone, numba also makes some for each helper, which nothing runs. Helpers are still optimised
one by one: leaving that to the kernels compiles a fifth sooner, and runs a tenth slower.
"""

from typing import Any

from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_ENVIRONMENT = "_ZN08NumbaEnv"  # begins the name of a global that numba sets for every function


class HelperCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), "helper")


class _LinkedOnly(JITCodeLibrary):
    """Keeps its code for linking, and loads only its globals."""

    _final_module: Any

    def _finalize_final_module(self) -> None:
        code, loaded = self._final_module, ir.Module()
        for name in (variable.name for variable in code.global_variables):
            if name.startswith(_ENVIRONMENT):
                pointer = ir.GlobalVariable(loaded, ir.IntType(8).as_pointer(), name)
                pointer.linkage, pointer.initializer = "common", pointer.value_type(None)
        self._final_module = binding.parse_assembly(str(loaded))
        super()._finalize_final_module()
        self._final_module = code
