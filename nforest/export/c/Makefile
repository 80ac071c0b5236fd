# Exported by nforest. `make example` builds the C example.

# The default is for this processor alone. Use ARCH= for any of its family, or to cross-compile.
ARCH ?= -march=native
CFLAGS ?= -O3 $(ARCH)
# Fused products would make the points depend on the processor.
LANGUAGE := -std=c99 -ffp-contract=off -Wall -Wextra -pedantic
RUNTIME := nforest.c nforest.h $(wildcard src/*.h)

.PHONY: clean

example: example.c nforest.h nforest.o
	$(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ example.c nforest.o -lm

nforest.o: $(RUNTIME)
	$(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) -fPIC -c -o $@ nforest.c

clean:
	rm -f example nforest.o
