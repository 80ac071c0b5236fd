# Exported by nforest. `make example` builds the C example, and `make wasm` builds nforest.wasm.

# The default is for this processor alone. Use ARCH= for any of its family, or to cross-compile.
ARCH ?= -march=native
CFLAGS ?= -O3 $(ARCH)
# Fused products would make the points depend on the processor.
LANGUAGE := -std=c99 -ffp-contract=off -Wall -Wextra -pedantic
RUNTIME := nforest.c nforest.h $(wildcard src/*.h src/*/*.h)

# WebAssembly needs no C library: only ziglang, in one of these Pythons, or clang with its linker.
-include exporter.mk
ZIG = $(shell for python in $(PYTHON) python3 python $(EXPORTER_PYTHON); do \
	"$$python" -c "import ziglang" 2>/dev/null && echo "'$$python' -m ziglang cc" && break; done)
CLANG = $(shell command -v wasm-ld >/dev/null && command -v clang)
ADVICE := WebAssembly needs a compiler: pip install ziglang, or install clang and lld, or set WASM_CC
WASM_CC ?= $(or $(ZIG),$(CLANG),$(error $(ADVICE)))

.PHONY: wasm clean

example: example.c nforest.h nforest.o
	$(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ example.c nforest.o -lm

nforest.o: $(RUNTIME)
	$(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) -fPIC -c -o $@ nforest.c

wasm: nforest.wasm

nforest.wasm: src/wasm.c src/wasm.flags $(RUNTIME)
	$(WASM_CC) @src/wasm.flags $(WASM_FLAGS) -o $@ src/wasm.c

clean:
	rm -f example nforest.o nforest.wasm
