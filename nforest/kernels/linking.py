"""Optimise each helper once, and make machine code of it only inside the kernels that call it.

Left alone, numba makes machine code for each helper, which nothing runs, and optimises it again in
every function above it. Here only short helpers go through that, to be inlined. A long one joins
the kernel after the kernel is optimised.
"""

from typing import Any

from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_ENVIRONMENT = "_ZN08NumbaEnv"  # begins the name of a global that numba sets for every function
_LONG = 300  # lines of optimised IR: more than LLVM would inline


class _Library(JITCodeLibrary):
    _final_module: Any
    long = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.called: dict[Any, None] = {}  # long helpers at any depth, each before its callers

    def add_linking_library(self, library: Any) -> None:
        library._ensure_finalized()
        self.called |= getattr(library, "called", {})
        if getattr(library, "long", False):
            self.called[library] = None
        else:
            super().add_linking_library(library)


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for library in reversed(self.called):  # LLVM takes only functions that have a caller
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)


class _HelperLibrary(_Library):
    """Keeps its code for linking, and loads only its globals."""

    def _finalize_final_module(self) -> None:
        code, loaded = self._final_module, ir.Module()
        self.long = sum(str(f).count("\n") for f in code.functions) > _LONG
        for name in (variable.name for variable in code.global_variables):
            if name.startswith(_ENVIRONMENT):
                pointer = ir.GlobalVariable(loaded, ir.IntType(8).as_pointer(), name)
                pointer.linkage, pointer.initializer = "common", pointer.value_type(None)
        self._final_module = binding.parse_assembly(str(loaded))
        super()._finalize_final_module()
        self._final_module = code


class _RolledLibrary(_HelperLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(2)
        options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class HelperCompiler(Compiler):
    library_type = _HelperLibrary

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = self.library_type(self.state.targetctx.codegen(), "helper")


class RolledCompiler(HelperCompiler):
    library_type = _RolledLibrary


class KernelCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
