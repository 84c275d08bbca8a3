# How to build the freestanding libraries on the host. Set ROOT to the source tree first.
LIBRARY_SOURCES  := $(wildcard $(foreach name,BcacheLib Crc64Lib ModuleLib TextLib VolumeLib,$(ROOT)/TierCachePkg/Library/$(name)/*.c))
LIBRARY_CPPFLAGS := -I$(ROOT)/Platform/Linux/DiskTool/Include -I$(ROOT)/TierCachePkg/Include
LIBRARY_NASM     := nasm -f elf64 --reproducible -DHOST_BUILD '-DASM_PFX(name)=name'

ifeq ($(and $(shell command -v nasm),$(filter x86_64-%,$(shell $(CC) -dumpmachine))),)
LIBRARY_CPPFLAGS += -DCRC64_TABLE_ONLY
else
LIBRARY_ASSEMBLY := $(ROOT)/TierCachePkg/Library/Crc64Lib/X64/Crc64Fold.nasm
endif
