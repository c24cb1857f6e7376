// The runtime's functions.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_ext.h>

#include <unistd.h>

#include <cstring>
#include <numeric>
#include <thread>

#include "cases.hpp"

__global__ void name_target(int* data) {
#if defined(__gfx942__)
  *data = 942;
#elif defined(__gfx1100__)
  *data = 1100;
#endif
  data[1] = warpSize;
}

CASE(device) {
  hipDeviceProp_t device;
  int count, width, *data = zeros(2);
  OK(hipGetDeviceCount(&count));
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipDeviceGetAttribute(&width, hipDeviceAttributeWarpSize, 0));
  name_target<<<1, 1>>>(data);
  const std::vector<int> seen = fetched(data, 2);
  EXPECT(count == 1 && width == device.warpSize && width == seen[1]);
  EXPECT(device.gcnArchName == std::string(seen[0] == 942 ? "gfx942:sramecc+:xnack-" : "gfx1100"));
  EXPECT(device.major == seen[0] / 100 && device.sharedMemPerBlock == 65536);
  EXPECT(strstr(device.name, "hipclaim"));
}

CASE(errors) {
  void* memory;
  int local;
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice);
  OK(hipSetDevice(0));
  EXPECT(hipPeekAtLastError() == hipErrorInvalidDevice);
  EXPECT(hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());
  EXPECT(hipMalloc(&memory, size_t{1} << 60) == hipErrorOutOfMemory);
  EXPECT(hipFree(&local) == hipErrorInvalidValue);
  EXPECT(hipMemcpy(nullptr, &local, 4, hipMemcpyHostToDevice) == hipErrorInvalidValue);
  EXPECT(!strcmp(hipGetErrorName(hipErrorOutOfMemory), "hipErrorOutOfMemory"));
  // A program that asks is left to decide for itself.
  name_target<<<0, 1>>>(zeros(2));
  EXPECT(hipGetLastError() == hipErrorInvalidConfiguration);
}

CASE(the_last_error_stands_and_the_last_result_does_not) {
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice && hipExtGetLastError() == hipErrorInvalidDevice);
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice);
  OK(hipDeviceSynchronize());
  OK(hipExtGetLastError());
  EXPECT(hipGetLastError() == hipErrorInvalidDevice);
}

__device__ int lone;

CASE(what_amds_runtime_refuses) {
  int from = 1, to = 0, *managed;
  size_t limit;
  EXPECT(hipMemcpy(&to, &from, 4, hipMemcpyHostToDevice) == hipErrorInvalidValue && !to);
  OK(hipMemcpy(&to, &from, 4, hipMemcpyHostToHost));
  EXPECT(hipMemcpyToSymbol(lone, &from, 4, 0, hipMemcpyDeviceToHost) ==
         hipErrorInvalidMemcpyDirection);
  EXPECT(hipMemcpyFromSymbol(&to, lone, 4, 0, hipMemcpyHostToDevice) ==
         hipErrorInvalidMemcpyDirection);
  void* signal;
  EXPECT(hipExtMallocWithFlags(&signal, 4, hipMallocSignalMemory) == hipErrorInvalidValue);
  EXPECT(hipMallocManaged(&managed, 0) == hipErrorInvalidValue);
  EXPECT(hipDeviceGetLimit(&limit, hipLimitPrintfFifoSize) == hipErrorUnsupportedLimit);
  OK(hipDeviceSetLimit(hipLimitStackSize, 4096));
  OK(hipDeviceGetLimit(&limit, hipLimitStackSize));
  EXPECT(limit == 4096);
}

__global__ void count_threads(int* data) { atomicAdd(data, 1); }

CASE(limits_of_each_way_to_launch) {
  hipFunction_t function;
  int* data = zeros(1);
  void* each[] = {&data};
  size_t size = sizeof data;
  void* size_first[] = {HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_BUFFER_POINTER, &data,
                        HIP_LAUNCH_PARAM_END};
  OK(hipGetFuncBySymbol(&function, reinterpret_cast<void*>(count_threads)));
  const auto in_rows = [&](unsigned rows, void** arguments, void** extra) {
    return hipModuleLaunchKernel(function, 1, rows, 1, 1, 1, 1, 0, nullptr, arguments, extra);
  };
  const auto in_threads = [&](unsigned all) {
    return hipExtModuleLaunchKernel(function, all, 1, 1, 64, 1, 1, 0, nullptr, each, nullptr);
  };
  EXPECT(in_rows(65537, each, nullptr) == hipErrorInvalidValue);
  EXPECT(in_rows(1, nullptr, size_first) == hipErrorInvalidValue);
  EXPECT(in_threads(100) == hipErrorInvalidValue);
  OK(in_rows(65536, each, nullptr));
  OK(in_threads(10));
  OK(hipLaunchKernel(function, {1, 65537}, 1, each));
  EXPECT(fetched(data, 1)[0] == 65536 + 10 + 65537);
}

CASE(copies) {
  const char rows[] = "abcdef";
  char *pitched, back[7] = "......";
  size_t pitch;
  OK(hipMallocPitch(reinterpret_cast<void**>(&pitched), &pitch, 3, 2));
  OK(hipMemcpy2D(pitched, pitch, rows, 3, 3, 2, hipMemcpyHostToDevice));
  OK(hipMemset(pitched + pitch, 'x', 1));
  OK(hipMemcpy(pitched, pitched + pitch + 2, 1, hipMemcpyDeviceToDevice));
  OK(hipMemcpy2D(back, 3, pitched, pitch, 3, 2, hipMemcpyDefault));
  EXPECT(!strcmp(back, "fbcxef") && pitch % 256 == 0);

  hipPointerAttribute_t attributes;
  OK(hipPointerGetAttributes(&attributes, pitched + 1));
  EXPECT(attributes.type == hipMemoryTypeDevice);
}

CASE(new_memory_is_not_zero) {
  int* data;
  OK(hipMalloc(&data, 4));
  EXPECT(fetched(data, 1)[0] != 0);
}

CASE(streams_and_events) {
  hipStream_t stream;
  hipEvent_t start, stop;
  float milliseconds;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventRecord(start, stream));
  EXPECT(hipEventElapsedTime(&milliseconds, start, stop) == hipErrorInvalidHandle);
  int* data = zeros(2);
  OK(hipStreamSynchronize(nullptr));
  name_target<<<1, 1, 0, stream>>>(data);
  OK(hipEventRecord(stop, stream));
  OK(hipStreamWaitEvent(nullptr, stop, 0));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(milliseconds > 0);
  OK(hipStreamDestroy(stream));
}

__constant__ int factors[2] = {2, 3};
static __device__ int product;
template <class T>
__device__ T offset = 100;

__global__ void multiply() { product = factors[0] * factors[1] + offset<int>; }

CASE(symbols) {
  const int seven = 7;
  int got, *address;
  size_t size;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(factors), &seven, 4, 4));
  multiply<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&got, HIP_SYMBOL(product), 4));
  OK(hipGetSymbolAddress(reinterpret_cast<void**>(&address), HIP_SYMBOL(factors)));
  OK(hipGetSymbolSize(&size, HIP_SYMBOL(factors)));
  EXPECT(got == 114 && size == 8 && fetched(address, 2) == std::vector<int>({2, 7}));
  EXPECT(hipMemcpyToSymbol(static_cast<const void*>(&got), &seven, 4) == hipErrorInvalidSymbol);
}

// MODULE names what --genco made of module.hip.
CASE(modules) {
  hipModule_t first, second;
  hipFunction_t function;
  OK(hipModuleLoad(&first, getenv("MODULE")));
  OK(hipModuleLoad(&second, getenv("MODULE")));
  EXPECT(hipModuleGetFunction(&function, first, "absent") == hipErrorNotFound);
  OK(hipModuleGetFunction(&function, first, "add"));
  struct {
    char amount = 3;
    int* data = zeros(1);
  } arguments;
  size_t size = sizeof arguments;
  void* each[] = {&arguments.amount, &arguments.data};
  void* packed[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                    &size, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, each, nullptr));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, packed));
  EXPECT(fetched(arguments.data, 1)[0] == 6);

  for (const hipModule_t module : {first, second}) {
    hipDeviceptr_t calls;
    OK(hipModuleGetGlobal(&calls, &size, module, "calls"));
    EXPECT(size == 4 && fetched(static_cast<int*>(calls), 1)[0] == (module == first ? 2 : 0));
    OK(hipModuleUnload(module));
  }
  EXPECT(hipModuleLoadData(&first, "not a module") == hipErrorInvalidImage);
}

__global__ void add(int* data, int amount) {
  data[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}
__global__ void scale(int* data, int factor) { *data *= factor; }

hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  return stream;
}

hipEvent_t new_event() {
  hipEvent_t event;
  OK(hipEventCreate(&event));
  return event;
}

hipGraphExec_t instance_of(hipGraph_t graph) {
  hipGraphExec_t instance;
  OK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  return instance;
}

template <class Body>
hipGraph_t captured(hipStream_t stream, Body body) {
  hipGraph_t graph;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  body();
  OK(hipStreamEndCapture(stream, &graph));
  return graph;
}

CASE(boxes) {
  hipPitchedPtr box;
  OK(hipMalloc3D(&box, {4, 3, 2}));
  OK(hipMemset3D(box, '.', {4, 3, 2}));
  OK(hipMemset3D(box, '-', {1, 1, 2}));
  char small[] = "abcd", back[25] = {};
  hipMemcpy3DParms in{}, out{};
  in.srcPtr = {small, 2, 2, 1};
  in.dstPtr = out.srcPtr = box;
  in.dstPos = {1, 2, 0};
  in.extent = {2, 1, 2};
  out.dstPtr = {back, 4, 4, 3};
  out.extent = {4, 3, 2};
  OK(hipMemcpy3D(&in));
  OK(hipMemcpy3DAsync(&out, new_stream()));
  OK(hipDeviceSynchronize());
  EXPECT(!strcmp(back, "-........ab.-........cd."));

  hip_Memcpy2D rows{};
  rows.srcMemoryType = hipMemoryTypeDevice, rows.srcDevice = box.ptr, rows.srcPitch = box.pitch;
  rows.dstMemoryType = hipMemoryTypeHost, rows.dstHost = small, rows.dstPitch = 2;
  rows.srcXInBytes = 2, rows.srcY = 1, rows.WidthInBytes = rows.Height = 2;
  OK(hipMemcpyParam2D(&rows));
  EXPECT(!strcmp(small, "..b."));
  EXPECT(hipMemcpy2D(back, 1, box.ptr, box.pitch, 2, 2, hipMemcpyDefault) ==
         hipErrorInvalidPitchValue);
}

CASE(fills) {
  auto* data = zeros<uint32_t>(3);
  OK(hipMemsetD32(data, 0x01020304, 3));
  OK(hipMemsetD16(data + 1, 0xABCD, 3));
  OK(hipMemset2D(data, 4, 0xEE, 1, 2));
  EXPECT(fetched(data, 3) == std::vector<uint32_t>({0x010203EE, 0xABCDABEE, 0x0102ABCD}));
}

CASE(kinds_of_memory) {
  int *managed, *pinned, *mapped, own[2] = {1, 1};
  OK(hipMallocManaged(&managed, 8));
  OK(hipHostMalloc(&pinned, 8, hipHostMallocMapped));
  OK(hipHostRegister(own, sizeof own, 0));
  OK(hipHostGetDevicePointer(reinterpret_cast<void**>(&mapped), own, 0));
  OK(hipMemAdvise(managed, 8, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
  OK(hipMemPrefetchAsync(managed, 8, 0));
  *managed = *pinned = 1;
  for (int* data : {managed, pinned, mapped}) add<<<1, 1>>>(data, 2);
  OK(hipDeviceSynchronize());
  EXPECT(*managed == 3 && *pinned == 3 && *own == 3);

  hipMemoryType type;
  hipDeviceptr_t begin;
  size_t size;
  unsigned flags;
  OK(hipPointerGetAttribute(&type, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, managed + 1));
  OK(hipMemGetAddressRange(&begin, &size, pinned + 1));
  OK(hipHostGetFlags(&flags, pinned));
  EXPECT(type == hipMemoryTypeManaged && begin == pinned && size == 8 &&
         flags == hipHostMallocMapped);
  EXPECT(hipHostRegister(own + 1, 4, 0) == hipErrorHostMemoryAlreadyRegistered);
  OK(hipHostUnregister(own));
  EXPECT(hipHostUnregister(own) == hipErrorHostMemoryNotRegistered);
}

CASE(advice_is_kept_by_page) {
  char* managed;
  OK(hipMallocManaged(&managed, 3 * 4096));
  OK(hipMemAdvise(managed, 3 * 4096, hipMemAdviseSetReadMostly, 0));
  OK(hipMemAdvise(managed + 8192, 1, hipMemAdviseUnsetReadMostly, 0));
  const auto is_read_mostly = [&](size_t size) {
    int value = 7;
    OK(hipMemRangeGetAttribute(&value, 4, hipMemRangeAttributeReadMostly, managed, size));
    return value;
  };
  EXPECT(is_read_mostly(8192) == 1 && is_read_mostly(8193) == 0);
}

CASE(functions_by_name) {
  void* found;
  hipDeviceProp_t device;
  OK(hipGetProcAddress("hipGetDeviceProperties", &found, 604, 0, nullptr));
  OK(reinterpret_cast<decltype(&hipGetDeviceProperties)>(found)(&device, 0));
  EXPECT(strstr(device.name, "hipclaim"));
  EXPECT(hipGetProcAddress("hipAbsent", &found, 604, 0, nullptr) == hipErrorInvalidValue);
}

CASE(pools) {
  hipMemPoolProps wanted{
      hipMemAllocationTypePinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice}};
  wanted.maxSize = 1000;
  hipMemPool_t pool;
  OK(hipMemPoolCreate(&pool, &wanted));
  OK(hipDeviceSetMemPool(0, pool));
  void *first, *second;
  OK(hipMallocAsync(&first, 600, nullptr));
  EXPECT(hipMallocAsync(&second, 600, nullptr) == hipErrorOutOfMemory);
  OK(hipFreeAsync(first, nullptr));
  OK(hipMallocFromPoolAsync(&second, 500, pool, nullptr));
  uint64_t now, most;
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &now));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &most));
  EXPECT(now == 500 && most == 600);
  OK(hipMemPoolDestroy(pool));
  OK(hipFree(second));
}

// Three pages: the first and the second are the same memory, and the third is not mapped.
int* mapped_twice(size_t& page) {
  hipMemAllocationProp kind{hipMemAllocationTypePinned, {}, {hipMemLocationTypeDevice}};
  const hipMemAccessDesc access{kind.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t memory;
  char* range;
  OK(hipMemGetAllocationGranularity(&page, &kind, hipMemAllocationGranularityMinimum));
  OK(hipMemAddressReserve(reinterpret_cast<void**>(&range), 3 * page, 0, nullptr, 0));
  OK(hipMemCreate(&memory, page, &kind, 0));
  for (const size_t offset : {size_t{0}, page}) OK(hipMemMap(range + offset, page, 0, memory, 0));
  EXPECT(hipMemMap(range, page, 0, memory, 0) == hipErrorInvalidValue);
  OK(hipMemRelease(memory));
  OK(hipMemSetAccess(range, 2 * page, &access, 1));
  return reinterpret_cast<int*>(range);
}

CASE(virtual_memory) {
  size_t page;
  int* data = mapped_twice(page);
  OK(hipMemset(data, 0, 2 * page));
  add<<<1, 2>>>(data + page / 4 - 1, 5);
  EXPECT(fetched(data, 2) == std::vector<int>({5, 0}));
  EXPECT(hipMemAddressFree(data, 3 * page) == hipErrorInvalidValue);
  OK(hipMemUnmap(data, 2 * page));
  OK(hipMemAddressFree(data, 3 * page));
}

CASE(callbacks) {
  static int calls;
  const hipStream_t stream = new_stream();
  const auto count = [](hipStream_t, hipError_t error, void* amount) {
    calls += !error * *static_cast<int*>(amount);
  };
  int two = 2;
  OK(hipStreamAddCallback(stream, count, &two, 0));
  // It may wait for a thread that uses the runtime.
  const auto wait = [](void*) {
    std::thread([] { calls *= 10 + fetched(zeros(1), 1)[0]; }).join();
  };
  OK(hipLaunchHostFunc(stream, wait, nullptr));
  OK(hipStreamSynchronize(stream));
  EXPECT(calls == 20);
}

CASE(a_capture_runs_only_when_launched) {
  const hipStream_t stream = new_stream(), side = new_stream();
  const hipEvent_t fork = new_event(), join = new_event();
  int *data = zeros(2), amount = 1;
  const hipGraph_t graph = captured(stream, [&] {
    add<<<1, 2, 0, stream>>>(data, amount);
    OK(hipEventRecord(fork, stream));
    OK(hipStreamWaitEvent(side, fork));
    scale<<<1, 1, 0, side>>>(data + 1, 3);
    scale<<<1, 1, 0, stream>>>(data, 2);
    OK(hipEventRecord(join, side));
    OK(hipStreamWaitEvent(stream, join));
    add<<<1, 2, 0, stream>>>(data, 10);
  });
  amount = 0;
  size_t nodes, edges;
  OK(hipGraphGetNodes(graph, nullptr, &nodes));
  OK(hipGraphGetEdges(graph, nullptr, nullptr, &edges));
  EXPECT(nodes == 4 && edges == 4 && fetched(data, 2) == std::vector<int>({0, 0}));
  OK(hipGraphDebugDotPrint(graph, "/dev/stdout", 0));
  const hipGraphExec_t instance = instance_of(graph);
  OK(hipGraphDestroy(graph));
  for (int pass = 0; pass < 2; ++pass) OK(hipGraphLaunch(instance, stream));
  EXPECT(fetched(data, 2) == std::vector<int>({36, 52}));
}

CASE(what_a_capture_forbids) {
  const hipStream_t stream = new_stream(), side = new_stream();
  const hipEvent_t event = new_event();
  int* data = zeros(1);
  hipGraph_t graph;
  const auto ending = [&](hipStreamCaptureMode mode, auto body) {
    OK(hipStreamBeginCapture(stream, mode));
    body();
    return hipStreamEndCapture(stream, &graph);
  };
  const auto spoils = [&](hipError_t error, auto call) {
    return ending(hipStreamCaptureModeGlobal, [&] { EXPECT(call() == error); }) ==
           hipErrorStreamCaptureInvalidated;
  };
  EXPECT(spoils(hipErrorStreamCaptureUnsupported, [&] { return hipStreamSynchronize(stream); }));
  EXPECT(spoils(hipErrorStreamCaptureUnsupported, [&] { return hipMalloc(&data, 4); }));
  EXPECT(spoils(hipErrorStreamCaptureUnsupported, [&] { return hipStreamSynchronize(side); }));
  EXPECT(spoils(hipErrorStreamCaptureUnsupported, hipDeviceSynchronize));
  EXPECT(spoils(hipErrorStreamCaptureUnsupported,
                [&] { return hipMemAdvise(data, 4, hipMemAdviseSetReadMostly, 0); }));
  EXPECT(spoils(hipErrorStreamCaptureUnsupported,
                [] { return hipDeviceSetCacheConfig(hipFuncCachePreferNone); }));
  EXPECT(spoils(hipErrorStreamCaptureImplicit, [&] { return hipMemset(data, 0, 4); }));
  OK(ending(hipStreamCaptureModeRelaxed, [&] { OK(hipMalloc(&data, 4)); }));
  EXPECT(hipErrorStreamCaptureUnjoined == ending(hipStreamCaptureModeGlobal, [&] {
           OK(hipEventRecord(event, stream));
           OK(hipStreamWaitEvent(side, event));
           OK(hipMemsetAsync(data, 0, 4, side));
         }));
  EXPECT(hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal) ==
         hipErrorStreamCaptureUnsupported);
}

CASE(a_graph_from_nodes) {
  int *data = zeros(1), number = 3, result = 0;
  void* arguments[] = {&data, &number};
  hipKernelNodeParams kernel{1, nullptr, reinterpret_cast<void*>(add), 1, arguments, 0};
  const hipMemsetParams fill{data, 4, 1, 0, 4, 1};
  const hipHostNodeParams negate{[](void* value) { *static_cast<int*>(value) *= -1; }, &result};
  hipGraph_t graph, outer;
  hipGraphNode_t adding, filling, copying, last, child;
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddMemsetNode(&filling, graph, nullptr, 0, &fill));
  OK(hipGraphAddKernelNode(&adding, graph, nullptr, 0, &kernel));
  OK(hipGraphAddMemcpyNode1D(&copying, graph, &adding, 1, &result, data, 4, hipMemcpyDefault));
  OK(hipGraphAddHostNode(&last, graph, &copying, 1, &negate));
  const auto result_of = [&](hipGraphExec_t instance) {
    OK(hipGraphLaunch(instance, nullptr));
    OK(hipDeviceSynchronize());
    return result;
  };
  EXPECT(result_of(instance_of(graph)) != -7);  // A dependency is missing.
  OK(hipGraphAddDependencies(graph, &filling, &adding, 1));
  const hipGraphExec_t instance = instance_of(graph);
  EXPECT(result_of(instance) == -7);

  kernel.func = reinterpret_cast<void*>(scale);
  OK(hipGraphExecKernelNodeSetParams(instance, adding, &kernel));
  EXPECT(result_of(instance) == -12);
  OK(hipGraphNodeSetEnabled(instance, adding, false));
  EXPECT(result_of(instance) == -4);
  OK(hipGraphCreate(&outer, 0));
  OK(hipGraphAddChildGraphNode(&child, outer, nullptr, 0, graph));
  EXPECT(result_of(instance_of(outer)) == -7);

  hipGraphExec_t cyclic;
  OK(hipGraphAddDependencies(graph, &last, &filling, 1));
  EXPECT(hipGraphInstantiateWithFlags(&cyclic, graph, 0) == hipErrorInvalidValue);
}

CASE(what_amd_refuses_of_graphs) {
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  hipStreamCaptureStatus status;
  EXPECT(hipStreamIsCapturing(nullptr, &status) == hipErrorStreamCaptureImplicit);
  void* data;
  OK(hipMallocAsync(&data, 4, stream));
  hipGraph_t graph;
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipStreamIsCapturing(nullptr, &status));

  hipGraphNode_t allocating;
  size_t count = 1;
  OK(hipGraphGetNodes(graph, &allocating, &count));
  EXPECT(hipGraphDestroyNode(allocating) == hipErrorNotSupported);

  hipGraphExec_t instance;
  const auto two = hipGraphInstantiateFlagAutoFreeOnLaunch | hipGraphInstantiateFlagUseNodePriority;
  EXPECT(hipGraphInstantiateWithFlags(&instance, graph, two) == hipErrorInvalidValue);
  hipGraphInstantiateParams wanted{};
  wanted.errNode_out = allocating, wanted.flags = hipGraphInstantiateFlagUpload;
  OK(hipGraphInstantiateWithParams(&instance, graph, &wanted));
  EXPECT(!wanted.errNode_out);
}

CASE(updating_a_graph) {
  const hipStream_t stream = new_stream();
  int* data = zeros(1);
  const auto adding = [&](int amount, int times) {
    return captured(stream, [&] {
      for (int at = 0; at < times; ++at) add<<<1, 1, 0, stream>>>(data, amount);
    });
  };
  const hipGraphExec_t instance = instance_of(adding(1, 2));
  hipGraphNode_t culprit;
  hipGraphExecUpdateResult result;
  OK(hipGraphExecUpdate(instance, adding(5, 2), &culprit, &result));
  EXPECT(hipGraphExecUpdate(instance, adding(7, 3), &culprit, &result) ==
         hipErrorGraphExecUpdateFailure);
  OK(hipGraphLaunch(instance, stream));
  EXPECT(result == hipGraphExecUpdateErrorTopologyChanged && fetched(data, 1)[0] == 10);
}

// Returns the graph's own memory, which it has freed.
int* launch_with_own_memory(int* result) {
  const hipStream_t stream = new_stream();
  int* own;
  const hipGraphExec_t instance = instance_of(captured(stream, [&] {
    OK(hipMallocAsync(&own, 4, stream));
    OK(hipMemcpyAsync(own, result, 4, hipMemcpyDefault, stream));
    add<<<1, 1, 0, stream>>>(own, 2);
    OK(hipMemcpyAsync(result, own, 4, hipMemcpyDefault, stream));
    OK(hipFreeAsync(own, stream));
  }));
  for (int pass = 0; pass < 3; ++pass) OK(hipGraphLaunch(instance, stream));
  return own;
}

CASE(a_graph_with_its_own_memory) {
  int* result = zeros(1);
  launch_with_own_memory(result);
  EXPECT(fetched(result, 1)[0] == 6);
}

CASE(a_graph_keeps_an_object_alive) {
  int ends = 0;
  hipGraph_t graph;
  hipUserObject_t object;
  OK(hipGraphCreate(&graph, 0));
  OK(hipUserObjectCreate(
      &object, &ends, [](void* count) { ++*static_cast<int*>(count); }, 1,
      hipUserObjectNoDestructorSync));
  OK(hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove));
  const hipGraphExec_t instance = instance_of(graph);
  OK(hipGraphDestroy(graph));
  EXPECT(ends == 0);
  OK(hipGraphExecDestroy(instance));
  EXPECT(ends == 1);
}

CASE(the_threads_own_stream) {
  int* data = zeros(1);
  const hipGraph_t graph =
      captured(hipStreamPerThread, [&] { OK(hipMemsetAsync_spt(data, 1, 1, nullptr)); });
  EXPECT(fetched(data, 1)[0] == 0);
  OK(hipGraphLaunch_spt(instance_of(graph), nullptr));
  EXPECT(fetched(data, 1)[0] == 1);
}

__global__ __launch_bounds__(128) void keeps_much(int* data) {
  __shared__ int kept[5000];
  kept[SELF] = *data;
  *data = kept[SELF];
}

CASE(occupancy) {
  hipFuncAttributes attributes;
  hipDeviceProp_t device;
  int blocks, threads;
  const void* kernel = reinterpret_cast<void*>(keeps_much);
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipFuncGetAttributes(&attributes, kernel));
  EXPECT(attributes.maxThreadsPerBlock == 128 && attributes.sharedSizeBytes == 20000);
  OK(hipOccupancyMaxPotentialBlockSize(&blocks, &threads, keeps_much));
  EXPECT(threads == 128 && blocks == 3 * device.multiProcessorCount);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, keeps_much, 64, 10000));
  EXPECT(blocks == 2);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 1, 0));
  EXPECT(blocks == device.maxThreadsPerMultiProcessor / device.warpSize);
  OK(hipFuncSetAttribute(kernel, hipFuncAttributeMaxDynamicSharedMemorySize, 45536));
  EXPECT(hipFuncSetAttribute(kernel, hipFuncAttributeMaxDynamicSharedMemorySize, 45537) ==
         hipErrorInvalidValue);
}

__global__ void rotate(int* data) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const int self = grid.thread_rank();
  data[self] = self;
  grid.sync();
  const int taken = data[(self + 100) % grid.size()];
  grid.sync();
  data[self] = taken;
}

CASE(cooperative_launch) {
  int* data = zeros(384);
  void* arguments[] = {&data};
  OK(hipLaunchCooperativeKernel(rotate, 3, 128, arguments, 0, nullptr));
  const std::vector<int> seen = fetched(data, 384);
  for (int at = 0; at < 384; ++at) EXPECT(seen[at] == (at + 100) % 384);
}

// Each of these ends the program, and test_api.py knows with what.

CASE(fault_destroyed_stream) {
  const hipStream_t stream = new_stream();
  OK(hipStreamDestroy(stream));
  (void)hipMemsetAsync(zeros(1), 0, 4, stream);
}

size_t machines_bytes;

// In place of the C library's, for the runtime too.
extern "C" long sysconf(int name) noexcept {
  return name == _SC_PHYS_PAGES && machines_bytes ? machines_bytes / 4096 : __sysconf(name);
}

// It uses a word of each 64 KiB, and the last two blocks race.
__global__ void skim(int* data) { data[min(blockIdx.x, gridDim.x - 2) << 14] = blockIdx.x; }

void skim_on(size_t machine, size_t mebibytes) {
  machines_bytes = machine;
  int* data;
  OK(hipMalloc(&data, mebibytes << 20));
  skim<<<mebibytes * 16, 1>>>(data);
}

CASE(fault_race_far_into_a_launch) { skim_on(size_t{16} << 30, 520); }
CASE(fault_too_large_to_check) { skim_on(96 << 20, 16); }

__global__ void count_in_block(int* data) {
  __hip_atomic_fetch_add(data + blockIdx.x, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

__global__ void count_beyond_block(int* data) {
  __hip_atomic_fetch_add(data, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

CASE(fault_narrow_scope) {
  int* data = zeros(2);
  count_in_block<<<2, 128>>>(data);
  count_beyond_block<<<1, 128>>>(data);
  printf("%d\n", fetched(data, 1)[0]);
  count_beyond_block<<<2, 1>>>(data);
}

CASE(fault_lacking_function) {
  hipIpcMemHandle_t handle;
  (void)hipIpcGetMemHandle(&handle, zeros(1));
}

CASE(fault_unmapped_page) {
  size_t page;
  int* data = mapped_twice(page);
  add<<<1, 1>>>(data + page / 2, 1);
}

CASE(fault_freed_by_graph) { add<<<1, 1>>>(launch_with_own_memory(zeros(1)), 1); }

CASE(fault_rows_past_the_end) {
  char rows[8] = {};
  (void)hipMemcpy2D(zeros<char>(16), 8, rows, 2, 2, 3, hipMemcpyDefault);
}

CASE(fault_rows_without_end) { (void)hipMemset2D(zeros(4), 16, 0, 1, (size_t{1} << 60) + 1); }

CASE(fault_wait_for_value) {
  (void)hipStreamWaitValue32(nullptr, zeros(1), 1, hipStreamWaitValueEq);
}

CASE(fault_too_many_cooperate) {
  int* data = zeros(17 * 1024);
  void* arguments[] = {&data};
  exit(hipLaunchCooperativeKernel(rotate, 17, 1024, arguments, 0, nullptr) ==
       hipErrorCooperativeLaunchTooLarge);
}
