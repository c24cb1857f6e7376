HIPFLAGS = @flags.txt -MD -MP -Wall -Werror -D__HIP_PLATFORM_AMD__= -DHIP_ENABLE_WARP_SYNC_BUILTINS

program: main.o plain.o libdevice.a libparts.so.1
	$(HIPCC) -fgpu-rdc --hip-link -fopenmp libdevice.a main.o plain.o libparts.so.1 '-Wl,-rpath,$$ORIGIN' -o $@
main.o: main.hip
	$(HIPCC) $(HIPFLAGS) -fgpu-rdc -fopenmp -c $<
plain.o: plain.c
	$(HIPCC) -c $<
libdevice.a: device.cu
	$(HIPCC) $(HIPFLAGS) -fgpu-rdc --emit-static-lib $< -o $@
library.o: library.cpp
	$(HIPCC) $(HIPFLAGS) -fPIC -c $< -o $@
libparts.so.1: library.o
	$(HIPCC) -shared $< -o $@

-include *.d
