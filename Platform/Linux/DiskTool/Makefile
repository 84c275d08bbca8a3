# Builds tiercache-disk, which does all reading and writing of on-disk structures outside firmware.
ROOT := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../../..)
OUT  ?= $(ROOT)/Build/DiskTool
include $(ROOT)/Platform/Linux/DiskTool/Libraries.mk

CFLAGS   ?= -O2
WARNINGS ?= -Wall -Wextra -Wshadow -Werror
SOURCES  := $(sort $(shell find $(ROOT)/Platform/Linux/DiskTool -name '*.c')) $(LIBRARY_SOURCES) $(LIBRARY_ASSEMBLY)
OBJECTS  := $(SOURCES:$(ROOT)/%=$(OUT)/Objects/%.o)

$(OUT)/tiercache-disk: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lblkid

$(OUT)/Objects/%.c.o: $(ROOT)/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(ROOT)/Platform/Linux/DiskTool $(LIBRARY_CPPFLAGS) $(CPPFLAGS) \
	  $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(OUT)/Objects/%.nasm.o: $(ROOT)/%.nasm
	@mkdir -p $(@D)
	cd $(<D) && $(LIBRARY_NASM) -o $(abspath $@) $(<F)

-include $(OBJECTS:.o=.d)
