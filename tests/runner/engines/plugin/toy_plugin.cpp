// A hipDNN engine plug-in with no SDK. It takes fp32 abs, and add with a scalar.
// A graph's name, such as "crash:build", asks for a fault. TOY_* variables change the library.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#endif

namespace toy {

struct Data {
  const void* ptr;
  size_t size;
};
struct Buffer {
  int64_t uid;
  void* ptr;
};

template <class T>
T load(const char* at) {
  T value;
  memcpy(&value, at, sizeof value);
  return value;
}

// A FlatBuffers table, string or vector.
struct Ref {
  const char* at;
  const char* field(int slot) const {
    const char* vtable = at - load<int32_t>(at);
    int offset = 4 + 2 * slot < load<uint16_t>(vtable) ? load<uint16_t>(vtable + 4 + 2 * slot) : 0;
    return offset ? at + offset : nullptr;
  }
  template <class T>
  T get(int slot) const {
    return field(slot) ? load<T>(field(slot)) : T();
  }
  static Ref follow(const void* offset) { return {(char*)offset + load<uint32_t>((char*)offset)}; }
  Ref operator[](int slot) const { return follow(field(slot)); }
  uint32_t size() const { return load<uint32_t>(at); }
  Ref item(int index) const { return follow(at + 4 + 4 * index); }
  const char* text() const { return at + 4; }
};

// Writes forwards, with eight bytes for each field.
struct Writer {
  char* bytes = (char*)calloc(1, 2048);
  int end = 8;
  template <class T>
  void put(int at, T value) {
    memcpy(bytes + at, &value, sizeof value);
  }
  int place(int from, int skip, int size) {
    int at = end + skip;
    put<uint32_t>(from, at - from);
    end = (at + size + 7) & ~7;
    return at;
  }
  // Returns where its first field is.
  int table(int from, int fields) {
    int vtable = end, at = place(from, 24, 8 + 8 * fields);
    put<uint16_t>(vtable, 4 + 2 * fields), put<uint16_t>(vtable + 2, 8 + 8 * fields);
    for (int slot = 0; slot < fields; ++slot) put<uint16_t>(vtable + 4 + 2 * slot, 8 + 8 * slot);
    put<int32_t>(at, at - vtable);
    return at + 8;
  }
  int vector(int from, int count) {
    int at = place(from, 0, 4 + 4 * count);
    put<uint32_t>(at, count);
    return at + 4;
  }
  void text(int from, const char* value) { strcpy(bytes + vector(from, strlen(value)), value); }
  // Returns where the fields of its default and of its constraint are.
  void knob(int from, const char* name, uint8_t type, int limits, int& value, int& constraint) {
    int at = table(from, 6);
    text(at, name), text(at + 8, "");
    put(at + 16, type), put(at + 32, type);
    value = table(at + 24, 1), constraint = table(at + 40, limits);
  }
};

// The second is the end of a longer text, as a linker may leave it.
const char* const NAMES[] = {"toy:pointwise", &"NOT_TOY_IDLE"[4]};
void (*logger)(int, const char*);
char last_error[200];
int contexts;

const char* setting(const char* name, const char* usual) {
  return getenv(name) ? getenv(name) : usual;
}

bool breaks(const char* rule) { return !strcmp(setting("TOY_BREAKS", ""), rule); }

int64_t id_of(const char* name) {
  uint64_t hash = 0xcbf29ce484222325;
  while (*name) hash = (hash ^ (uint8_t)*name++) * 0x100000001b3;
  return hash;
}

template <class... Values>
void note(int severity, const char* format, Values... values) {
  char line[200];
  snprintf(line, sizeof line, format, values...);
  if (logger) logger(severity, line);
}

// The status of a call, unless the mood is that it never returns.
int reach(const char* call, const char* mood) {
  note(0, "API called: [%s]", call);
  const char* colon = strchr(mood, ':');
  if (!colon || strcmp(colon + 1, call)) return 0;
  note(1, "about to %s", mood);
  if (!strncmp(mood, "crash", 5)) raise(SIGSEGV);
  while (!strncmp(mood, "hang", 4)) pause();
  snprintf(last_error, sizeof last_error, "no luck in %s", call);
  return 3;
}

const char* mood_of(const Data* graph) { return Ref::follow(graph->ptr)[0].text(); }

Ref tensor(Ref graph, int64_t uid) {
  for (int index = 0;; ++index)
    if (graph[4].item(index).get<int64_t>(0) == uid) return graph[4].item(index);
}

// It reads the graph and the knobs in place, long after it was given them.
struct Context {
  Ref graph, config;
  int calls;
  double bias() const {
    for (uint32_t index = 0; index < config[1].size(); ++index)
      if (Ref knob = config[1].item(index); !strcmp(knob[0].text(), "toy.bias"))
        return knob[2].get<double>(0);
    return 0;
  }
};

#ifdef __HIPCC__
__global__ void kernel(const float* x, float* y, bool is_abs, float addend) {
  y[threadIdx.x] = (is_abs ? fabsf(x[threadIdx.x]) : x[threadIdx.x]) + addend;
}
#endif

enum { ABS = 1, ADD = 2, POINTWISE = 2, FLOAT = 1, IN_0 = 5, IN_1 = 6, OUT_0 = 8 };

}  // namespace toy

using namespace toy;

extern "C" {

int hipdnnPluginGetName(const char** name) { return *name = "toy_plugin", 0; }
int hipdnnPluginGetVersion(const char** version) { return *version = "0.3", 0; }
#ifndef UNVERSIONED
int hipdnnPluginGetApiVersion(const char** version) {
  return *version = setting("TOY_API", "1.4.0"), 0;
}
#endif
int hipdnnPluginGetType(int* type) { return *type = atoi(setting("TOY_TYPE", "1")), 0; }
void hipdnnPluginGetLastErrorString(const char** text) { *text = last_error; }
int hipdnnPluginSetLoggingCallback(void (*callback)(int, const char*)) {
  return logger = callback, 0;
}

int hipdnnEnginePluginGetAllEngineIds(int64_t* ids, uint32_t room, uint32_t* count) {
  *count = atoi(setting("TOY_ENGINES", "2"));
  for (uint32_t index = 0; index < room; ++index) ids[index] = id_of(NAMES[index]);
  if (room && breaks("all twice")) ids[1] = ids[0];
  if (room && breaks("all fewer")) --*count;
  if (room && breaks("no name")) ids[0] = 7;
  if (room && getenv("TOY_ID")) ids[0] = strtoull(getenv("TOY_ID"), nullptr, 16);
  return reach("ids", setting("TOY_MOOD", ""));
}

int hipdnnEnginePluginGetEngineName(int64_t id, const char** name) {
  if (getenv("TOY_IDS_ONLY")) return 5;
  if (breaks("name") && id == id_of(NAMES[0])) return 1;
  return *name = NAMES[id != id_of(NAMES[0])], 0;
}

int hipdnnEnginePluginCreate(void** handle) {
  *handle = breaks("handle") ? nullptr : &contexts;
  return reach("create", setting("TOY_MOOD", ""));
}
int hipdnnEnginePluginSetStream(void*, void*) { return 0; }
int hipdnnEnginePluginDestroy(void*) { return reach("destroy", setting("TOY_MOOD", "")); }

int hipdnnEnginePluginGetApplicableEngineIds(void*, const Data* data, int64_t* ids, uint32_t,
                                             uint32_t* count) {
  Ref graph = Ref::follow(data->ptr), node = graph[5].item(0);
  *count = 0;
  if (node.get<uint8_t>(2) != POINTWISE || node[3].get<int8_t>(0) > ADD)
    note(0, "only abs and add, with %d contexts left", contexts);
  else if (tensor(graph, node[3].get<int64_t>(IN_0)).get<int8_t>(2) == FLOAT)
    ids[(*count)++] = id_of(NAMES[0]);
  if (breaks("twice")) ids[(*count)++] = id_of(NAMES[0]);
  if (breaks("unknown")) ids[(*count)++] = 7;
  if (breaks("more")) *count = 3;
  return reach("check", mood_of(data));
}

int hipdnnEnginePluginGetEngineDetails(void*, int64_t id, const Data* graph, Data* details) {
  if (breaks("no details")) return 0;
  Writer out;
  const char* numerical_note = getenv("TOY_NOTE");
  int root = out.table(0, numerical_note ? 6 : 2), knobs = out.vector(root + 8, 3), value, limits;
  if (numerical_note) out.put(out.vector(root + 40, 1), atoi(numerical_note));
  out.put(root, id);
  out.knob(knobs, "toy.tile", 1, 3, value, limits);
  out.put<int64_t>(value, 16), out.put<int64_t>(limits, 8), out.put<int64_t>(limits + 8, 64);
  out.put<int64_t>(limits + 16, 8);
  out.knob(knobs + 4, "toy.bias", 2, 2, value, limits);
  out.put(limits, -1.0), out.put(limits + 8, 1.0);
  out.knob(knobs + 8, "toy.mode", 3, 2, value, limits);
  out.text(value, "plain");
  int choices = out.vector(limits + 8, 2);
  out.text(choices, "plain"), out.text(choices + 4, "7");
  *details = {out.bytes, breaks("details") ? 9 : (size_t)out.end};
  return reach("details", mood_of(graph));
}

int hipdnnEnginePluginDestroyEngineDetails(void*, Data* details) {
  memset((void*)details->ptr, 0xFF, details->size);
  return free((void*)details->ptr), 0;
}

// Less than a context then asks for, which hipDNN lets pass.
int hipdnnEnginePluginGetWorkspaceSize(void*, const Data*, const Data* graph, size_t* size) {
  return *size = 0, reach("estimate", mood_of(graph));
}

int hipdnnEnginePluginCreateExecutionContext(void*, const Data* config, const Data* graph,
                                             Context** context) {
  if (int status = reach("build", mood_of(graph))) return status;
  if (((uintptr_t)config->ptr | (uintptr_t)graph->ptr) % 8) return 1;
  if (breaks("context")) return 0;
  *context = (Context*)malloc(sizeof(Context));
  **context = {Ref::follow(graph->ptr), Ref::follow(config->ptr), 0};
  note(0, "built with %d knobs", (*context)->config[1].size());
  return ++contexts, (*context)->config.get<int64_t>(0) != id_of(NAMES[0]);
}

int hipdnnEnginePluginGetWorkspaceSizeFromExecutionContext(void*, Context* context, size_t* size) {
  return *size = 40, reach("workspace", context->graph[0].text());
}

int hipdnnEnginePluginDestroyExecutionContext(void*, Context* context) {
  const char* mood = context->graph[0].text();
  return --contexts, free(context), reach("release", mood);
}

int hipdnnEnginePluginExecuteOpGraph(void*, Context* context, void* workspace,
                                     const Buffer* buffers, uint32_t count) {
  Ref graph = context->graph, node = graph[5].item(0)[3];
  const char* mood = graph[0].text();
  auto address = [&](int slot) {
    for (uint32_t index = 0; index < count; ++index)
      if (buffers[index].uid == node.get<int64_t>(slot)) return (float*)buffers[index].ptr;
    abort();
  };
  float *x = address(IN_0), *y = address(OUT_0), addend = context->bias();
  bool is_abs = node.get<int8_t>(0) == ABS;
  if (!is_abs) {
    Ref scalar = tensor(graph, node.get<int64_t>(IN_1));
    addend += scalar.field(7) ? load<float>(scalar[7].at) : *address(IN_1);
  }
  int size = load<int64_t>(tensor(graph, node.get<int64_t>(OUT_0))[4].text());
  note(0, "running on %d elements", size);
  size -= !strcmp(mood, "short");
#ifdef __HIPCC__
  (void)hipMemset(workspace, 0, 40);
  kernel<<<1, size>>>(x, y, is_abs, addend);
#else
  memset(workspace, 0, 40);
  for (int at = 0; at < size; ++at) y[at] = (is_abs ? __builtin_fabsf(x[at]) : x[at]) + addend;
  if (!strncmp(mood, "unsteady", 8) && context->calls++ % 2)
    y[0] = __builtin_nexttowardf(y[0], (long double)x[0] + addend);  // The other neighbour.
#endif
  return reach("run", mood);
}

#ifdef LAZY
void never_defined();
void never_called() { never_defined(); }
#endif
}
