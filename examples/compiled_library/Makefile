# `make host` builds the library for the emulator, and `make amd` for a GPU: only the compiler differs.
HIPCLAIM ?= hipclaim
HIPCC ?= hipcc
NVCC ?= nvcc
AMD_ARCH ?= gfx942
NVIDIA_ARCH ?= sm_90
FLAGS = -std=c++17 -O2 -shared -I"$(shell $(HIPCLAIM) include-dir)"
SOURCES = engine.cpp add.hip
HEADERS = add.hpp json.hpp

.PHONY: host amd nvidia
host: libadd_host.so
amd: libadd_amd.so
nvidia: libadd_nvidia.so

libadd_host.so: override HIPCC = $(HIPCLAIM) hipcc
libadd_host.so libadd_amd.so: $(SOURCES) $(HEADERS)
	$(HIPCC) $(FLAGS) -fPIC --offload-arch=$(AMD_ARCH) $(SOURCES) -o $@

libadd_nvidia.so: $(SOURCES) $(HEADERS)
	$(NVCC) $(FLAGS) -Icuda -Xcompiler -fPIC -arch=$(NVIDIA_ARCH) -x cu $(SOURCES) -o $@
