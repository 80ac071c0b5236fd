# Exported by nforest. `make example` builds the example.

# The default is for this processor alone. Use ARCH= for any of its family, or to cross-compile.
ARCH ?= -march=native
CFLAGS ?= -O3 $(ARCH)
# Fused products would make the leaves that a row reaches depend on the processor.
LANGUAGE := -std=c99 -ffp-contract=off -Wall -Wextra -pedantic

.PHONY: clean

example: example.c nforest_tabular.c $(wildcard *.h src/*.h src/*/*.h)
	$(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ example.c nforest_tabular.c -lm

clean:
	rm -f example
