// Each case is right. Given the line of one of its waits, it leaves that out, and is wrong.
#include <unistd.h>

#include <thread>

#include "cases.hpp"

// A comment on its line has words of the report that its lack must cause.
#define WAIT(call) \
  if (const char* without = getenv("WITHOUT"); !without || atoi(without) != __LINE__) OK(call)

constexpr int count = 2048;
constexpr size_t bytes = count * sizeof(int);

__global__ void number(int* to) { to[blockIdx.x * 64 + SELF] = blockIdx.x * 64 + SELF; }
__global__ void twice(int* to, const int* from) {
  to[blockIdx.x * 64 + SELF] = 2 * from[blockIdx.x * 64 + SELF];
}
__global__ void tally(int* total) { atomicAdd(total, 1); }

hipStream_t new_stream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

hipEvent_t end_of(hipStream_t stream) {
  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipEventRecord(event, stream));
  return event;
}

int* on_device() {
  int* data;
  OK(hipMalloc(&data, bytes));
  return data;
}

int* pinned() {
  int* data;
  OK(hipHostMalloc(&data, bytes));
  return data;
}

CASE(one_stream_feeds_another) {
  const hipStream_t first = new_stream(), second = new_stream();
  int *a = on_device(), *b = on_device();
  number<<<count / 64, 64, 0, first>>>(a);
  WAIT(hipStreamWaitEvent(second, end_of(first)));  // ! twice.* reads .* number.* writes
  twice<<<count / 64, 64, 0, second>>>(b, a);
  WAIT(hipStreamWaitEvent(first, end_of(second)));  // ! a memset writes .* twice.* reads
  OK(hipMemsetAsync(a, 0, bytes, first));
  WAIT(hipStreamSynchronize(first));  // ! a copy reads .* twice.* writes
  EXPECT(fetched(b, count)[7] == 14);
}

__global__ void stride_and_number(int* wide, int* to) {
  wide[2 * (blockIdx.x * 64 + SELF)] = 1;
  if (!blockIdx.x) to[SELF] = SELF;
}

CASE(a_stride_in_one_allocation_hides_no_other) {
  const hipStream_t stream = new_stream();
  int *a = zeros(1 << 18), *b = zeros(1 << 18);
  OK(hipDeviceSynchronize());
  const auto [low, high] = std::minmax(a, b);
  for (int at = 0; at < 2; ++at) stride_and_number<<<2048, 64, 0, stream>>>(low, high);
  WAIT(hipStreamSynchronize(stream));  // ! a copy reads .* stride_and_number
  EXPECT(fetched(high, 4)[3] == 3);
}

CASE(a_memset_is_not_waited_for) {
  const hipStream_t stream = new_stream();
  int* total = zeros(1);
  WAIT(hipDeviceSynchronize());  // ! tally.* writes .* a memset writes
  tally<<<1, 64, 0, stream>>>(total);
}

CASE(the_host_reads_a_result) {
  int* managed;
  OK(hipMallocManaged(&managed, 64 * sizeof(int)));
  number<<<1, 64>>>(managed);
  WAIT(hipDeviceSynchronize());  // ! the host reads .* number
  EXPECT(managed[9] == 9);
}

CASE(the_host_fills_a_buffer_again) {
  const hipStream_t stream = new_stream();
  int *staged = pinned(), *back = pinned(), *data = on_device();
  staged[0] = 1;
  OK(hipMemcpyAsync(data, staged, bytes, hipMemcpyHostToDevice, stream));
  const hipEvent_t sent = end_of(stream);
  OK(hipMemcpyAsync(back, data, bytes, hipMemcpyDeviceToHost, stream));
  EXPECT(staged[0] == 1);
  WAIT(hipEventSynchronize(sent));  // ! the host writes .* a copy reads
  staged[0] = 2;
  WAIT(hipStreamSynchronize(stream));  // ! the host reads .* a copy writes
  EXPECT(back[0] == 1);
  EXPECT(fwrite(back, 1, bytes, tmpfile()) == bytes);
}

CASE(a_copy_within_the_hosts_memory_needs_no_wait) {
  int *from = pinned(), *to = pinned();
  from[0] = 3;
  OK(hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, new_stream()));
  EXPECT(to[0] == 3);
}

CASE(memory_is_freed_in_another_stream) {
  const hipStream_t user = new_stream(), owner = new_stream();
  int* data;
  OK(hipMallocAsync(&data, bytes, user));
  number<<<1, 64, 0, user>>>(data);
  WAIT(hipStreamWaitEvent(owner, end_of(user)));  // ! hipFreeAsync writes .* number
  OK(hipFreeAsync(data, owner));
}

CASE(the_null_stream_takes_turns_with_those_that_block) {
  const hipStream_t first = new_stream(hipStreamDefault), second = new_stream(hipStreamDefault);
  int *a = zeros(count), *b = zeros(count);
  number<<<1, 64, 0, first>>>(a);
  twice<<<1, 64>>>(b, a);
  twice<<<1, 64, 0, second>>>(a, b);
  EXPECT(fetched(a, 2)[1] == 4);
}

CASE(streams_share_an_allocation_and_a_sum) {
  int *data = on_device(), *back = pinned(), *total = zeros(1), *table = zeros(64);
  OK(hipDeviceSynchronize());
  std::vector<hipStream_t> streams;
  for (int at = 0; at < 192; at += 64) {
    const hipStream_t stream = streams.emplace_back(new_stream());
    twice<<<1, 64, 0, stream>>>(data + at, table);
    tally<<<1, 64, 0, stream>>>(total);
    OK(hipMemcpyAsync(back + at, data + at, 64 * sizeof(int), hipMemcpyDeviceToHost, stream));
  }
  back[192] = 1;
  for (const hipStream_t stream : streams) std::thread(hipStreamSynchronize, stream).join();
  EXPECT(back[191] == 0 && fetched(total, 1)[0] == 192);
}

__global__ void announce(int* result, int* flag) {
  *result = 5;
  __threadfence_system();
  *flag = 1;
}

CASE(a_flag_or_a_callback_tells_the_host) {
  int *result, *flag = pinned();
  OK(hipHostMalloc(&result, sizeof *result));
  announce<<<1, 1>>>(result, flag);
  while (!*static_cast<volatile int*>(flag)) usleep(1);
  EXPECT(*result == 5);
  number<<<1, 1>>>(result);
  OK(hipLaunchHostFunc(nullptr, [](void* data) { EXPECT(!*static_cast<int*>(data)); }, result));
}

__global__ void set(volatile int* flag) { *flag = 1; }

CASE(a_later_kernel_tells_the_host) {
  int *result = pinned(), *flag = pinned();
  number<<<count / 64, 64>>>(result);
  WAIT((set<<<1, 1>>>(flag), hipGetLastError()));  // ! the host reads .* number
  EXPECT(*static_cast<volatile int*>(flag) == 1 || getenv("WITHOUT"));
  EXPECT(result[9] == 9);
}

__global__ void mark(int* flag, int value) { *flag = value; }

CASE(streams_store_one_value) {
  int* flag = on_device();
  for (int at = 0; at < 2; ++at) mark<<<1, 1, 0, new_stream()>>>(flag, 1);
  WAIT(hipDeviceSynchronize());  // ! mark.* writes .* mark.* writes
  mark<<<1, 1, 0, new_stream()>>>(flag, 2);
}

CASE(a_thread_ends_after_its_own_stream) {
  int* result = pinned();
  std::thread([=] { number<<<count / 64, 64, 0, hipStreamPerThread>>>(result); }).join();
  EXPECT(result[9] == 9);
}

CASE(a_graph_follows_its_own_last_launch) {
  const hipStream_t first = new_stream(), second = new_stream();
  int* data = on_device();
  hipGraph_t graph;
  hipGraphExec_t instance;
  OK(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal));
  number<<<1, 64, 0, first>>>(data);
  OK(hipStreamEndCapture(first, &graph));
  OK(hipGraphInstantiateWithFlags(&instance, graph, 0));
  for (const hipStream_t stream : {first, second}) OK(hipGraphLaunch(instance, stream));
  WAIT(hipStreamDestroy(second));  // ! a copy reads .* number
  EXPECT(fetched(data, 4)[3] == 3);
}
