# Builds libge_prof_core.a here. Link it with -pthread -ldl, and take the headers from ../../include.

CFLAGS ?= -O2 -g
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
OBJECTS := $(patsubst %.c,%.o,$(wildcard *.c */*.c))

# As one object, so that the fork handlers come with any call, and inner names can be made local.
libge_prof_core.a: $(OBJECTS)
	$(CC) $(CFLAGS) -r -nostdlib $^ -o ge_prof_core.o
	$(OBJCOPY) --localize-hidden ge_prof_core.o
	$(AR) rcs $@ ge_prof_core.o

%.o: %.c $(wildcard *.h */*.h */*.inc ../../include/*.h)
	$(CC) -std=gnu11 -D_GNU_SOURCE -I.. -I../../include -fPIC -fvisibility=hidden -pthread $(CFLAGS) -c $< -o $@

.PHONY: clean
clean:
	rm -f libge_prof_core.a ge_prof_core.o $(OBJECTS)
