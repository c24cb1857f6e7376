"""Seeded HIP programs that check themselves: the emulator's results against the CPU's own."""

import random
from itertools import cycle

INTEGERS = ["int8_t", "uint8_t", "int16_t", "uint16_t", "int", "unsigned", "long", "uint64_t"]
WIDE = ["__int128", "unsigned __int128"]
REALS = ["float", "double", "_Float16", "__bf16"]
LANES = 96  # A wave and a half, or three.

START = """
#include <hip/hip_runtime.h>
#include <cstdio>
#define BOTH __host__ __device__
#define EACH for (int lane = 0; lane < 64; ++lane) if (U& x = xs[lane]; on >> lane & 1)
#define WHERE(test) [&] { U set = 0; EACH set |= U(bool(test)) << lane; return set; }()
using U = uint64_t;
using Quad = unsigned __attribute__((ext_vector_type(4)));
template <class T> BOTH U bits(T x) { U u = 0; __builtin_memcpy(&u, &x, sizeof x); return u; }
template <class T> BOTH U real(T x) { return x == x ? bits(x) : 1; }
template <U (*f)(U, U)> __global__ void scalar(U* out) {
  out[threadIdx.x] = f(threadIdx.x, out[threadIdx.x]);
}
U* out;
int wrong;
void compare(const char* name, int lane, U wanted) {
  if (out[lane] != wanted && !wrong++) printf("%s differs in thread %d\\n", name, lane);
}
"""


class Scalar:
    """A function of arithmetic, structures and tangled control, that both sides compile."""

    def __init__(self, draw, name):
        self.draw, self.name = draw, name
        self.members = [draw.choice(INTEGERS + WIDE + REALS[:2]) for _ in range(4)]
        self.labels = [0, 1, 2]  # Those that are yet to be placed.

    def value(self, depth=3):
        draw = self.draw
        if not depth:
            member = f"U(s[{self.variable()} % 2].m{draw.randrange(4)})"
            leaves = [member, f"{draw.getrandbits(draw.choice([4, 33, 64]))}ul", "U(s[0].few)"]
            return draw.choice([*leaves, "a[x % 5]", "U(q[y % 4])", *"xyzxyz"])
        a, b = self.value(depth - 1), self.value(draw.randrange(depth))
        whole, real = draw.choice(INTEGERS + WIDE), draw.choice(REALS)
        cast, number = f"({whole})({a})", f"({real})(int16_t)({a})"
        return draw.choice(
            [
                f"U({cast} {draw.choice(['+', '-', '*', '^', '&', '|', '<', '=='])} ({whole}){b})",
                f"U({cast} {draw.choice('/%')} ({whole})({b} % 100 + 1))",
                f"U({cast} {draw.choice(['<<', '>>'])} {b} % 32)",
                f"({a} % 3 {draw.choice(['&&', '||'])} {b} % 5 ? x : {b})",
                f"real(({real})({number} {draw.choice('+-*/')} ({real})(int8_t)({b})))",
                f"U(({draw.choice(['int', 'long'])})({number} * ({real})0.3f))",
                f"U(__builtin_{draw.choice(['popcountll', 'bswap64', 'bitreverse64'])}({a}))",
                f"{self.name}_call(s[{a} % 2], a, {b} % 4)",
            ]
        )

    def variable(self):
        return self.draw.choice("xyz")

    def statement(self, depth, in_loop):
        draw, value = self.draw, self.value
        member = draw.randrange(4)
        simple = [
            lambda: f"{self.variable()} ^= {value()};",
            lambda: f"{self.variable()} += {value()};",
            lambda: f"a[{self.variable()} % 5] = {value(2)};",
            lambda: f"s[z % 2].m{member} = uint16_t({value(2)}) % 128; s[0].few = y;",
            lambda: "s[x % 2] = s[y % 2];",
            lambda: f"q = q.{''.join(draw.choices('xyzw', k=4))} * 3 + unsigned({value(1)});",
            lambda: f"if (--fuel > 0 && {value(1)} % 3 == 0) goto again{draw.randrange(3)};",
            lambda: f"if ({value(1)} % 16 == 0) return {value(1)};",
            lambda: f"if ({value(1)} % 2) {draw.choice(['break', 'continue']) * in_loop};",
        ]
        nested = [
            lambda: f"if ({value(2)} % 2) {self.block(depth, in_loop)} else {self.block(depth)}",
            lambda: f"while (--fuel > 0 && {value(1)} % 4) {self.block(depth, True)}",
            lambda: f"do {self.block(depth, True)} while (--fuel > 0 && {value(1)} % 2);",
            lambda: "switch ({} % 4) {{ case 0: {} case 1: {} break; default: {} }}".format(
                value(1), *(self.block(depth) for _ in range(3))
            ),
        ]
        return draw.choice(simple + nested * bool(depth))()

    def block(self, depth, in_loop=False):
        statements = [self.statement(depth - 1, in_loop) for _ in range(self.draw.randint(1, 3))]
        if self.labels and self.draw.random() < 0.2:
            statements.insert(0, f"again{self.labels.pop()}:;")
        return "{\n" + "\n".join(statements) + "\n}"

    def source(self):
        name = self.name
        body = "\n".join(self.block(3) for _ in range(2))
        packing = 16 if set(WIDE) & set(self.members) else self.draw.choice([1, 2, 4, 8])
        members = " ".join(f"{type_} m{at};" for at, type_ in enumerate(self.members))
        return f"""
#pragma pack(push, {packing})
struct {name}_s {{ {members} unsigned few : 5; }};
#pragma pack(pop)
BOTH __attribute__((noinline)) U {name}_call({name}_s s, const U* a, int n) {{
  s.m1 += 1;
  return n ? {name}_call(s, a + 1, n - 1) * 3 + U(s.m2) : *a + U(s.m3) + U(s.m1);
}}
BOTH U {name}(U x, U y) {{
  U z = x * y, a[5] = {{x, y, 3, 4, z}};
  {name}_s s[2] = {{{{1, 2, 3, 4, 5}}, {{6, 7, 8, 9, 10}}}};
  Quad q = {{1, 2, 3, unsigned(x)}};
  int fuel = 40;
  {body}
  {"".join(f"again{label}:;" for label in self.labels)}
  return x + 3 * y + 5 * z + a[x % 5] + q.x + q.w + U(s[0].m0) + U(s[1].m3);
}}
void check_{name}() {{
  const auto start = [](int lane) {{ return lane * 0x9E3779B97F4A7C15; }};
  for (int lane = 0; lane < {LANES}; ++lane) out[lane] = start(lane);
  scalar<{name}><<<1, {LANES}>>>(out);
  wrong += hipDeviceSynchronize();
  for (int lane = 0; lane < {LANES}; ++lane) compare("{name}", lane, {name}(lane, start(lane)));
}}"""


class Lockstep:
    """A kernel whose lanes diverge, vote and exchange. The CPU's version has a mask of lanes."""

    def __init__(self, draw, name):
        self.draw, self.name = draw, name
        self.functions = []

    def block(self, depth, in_loop=False):
        pairs = [self.statement(depth - 1, in_loop) for _ in range(self.draw.randint(1, 4))]
        return ["{\n" + "\n".join(side) + "\n}" for side in zip(*pairs, strict=True)]

    def statement(self, depth, in_loop):
        """For the GPU, and for the CPU. There `on` has the active lanes."""
        draw = self.draw
        test = f"(x >> {draw.randrange(20)}) % {draw.randint(2, 5)}"
        kinds = ["mix", "vote", "first", "exchange", "leave"]
        match draw.choice(kinds + ["if", "if", "loop", "call"] * bool(depth)):
            case "mix":
                code = f"x = x * {draw.getrandbits(32) | 1}ul + (x >> 7);"
                return code, f"EACH {code}"
            case "vote":
                return f"x += __ballot({test});", f"{{ U v = WHERE({test}); EACH x += v; }}"
            case "first":
                first = "unsigned v = on ? xs[__builtin_ctzl(on)] : 0;"
                gpu = "x = 3 * x + unsigned(__builtin_amdgcn_readfirstlane(x));"
                return gpu, f"{{ {first} EACH x = 3 * x + v; }}"
            case "exchange":
                other = f"slots[lane ^ {draw.randrange(1, 32)}]"
                write, read = "slots[lane] = x;", f"x = 5 * x + {other};"
                return write + read, f"EACH {write} EACH {read}"
            case "leave":
                word, mask = draw.choice([("continue", "next"), ("break", "done")])
                word, mask = (word, mask) if in_loop else ("return", "gone")
                cpu = f"{{ U v = WHERE({test} == 1); {mask} |= v; on &= ~v; }}"
                return f"if ({test} == 1) {word};", cpu
            case "if":
                (a, a_cpu), (b, b_cpu) = self.block(depth, in_loop), self.block(depth, in_loop)
                cpu = f"{{ U rest = on & ~WHERE({test}); on &= ~rest; {a_cpu}"
                cpu += f" std::swap(on, rest); {b_cpu} on |= rest; }}"
                return f"if ({test}) {a} else {b}", cpu
            case "loop":
                (body, body_cpu), limit = self.block(depth, True), draw.randint(2, 4)
                going = f"pass < 1 + lane % {limit}"
                cpu = "{ U done = 0; for (int pass = 0; on; ++pass) { U next = 0; "
                cpu += f"done |= on & ~WHERE({going}); on &= ~done; {body_cpu} on |= next; }}"
                return f"for (int pass = 0; {going}; ++pass) {body}", f"{cpu} on = done; }}"
        return self.call(depth)

    def call(self, depth):
        (body, body_cpu), name = self.block(depth), f"{self.name}_{len(self.functions)}"
        self.functions.append(
            f"__device__ __noinline__ void {name}(U& x, U* slots, int lane) {body}\n"
            f"void {name}(U* xs, U* slots, U on) {{ U gone = 0; {body_cpu} }}"
        )
        return f"{name}(x, slots, lane);", f"{name}(xs, slots, on);"

    def source(self):
        name, (call, call_cpu), functions = self.name, self.call(4), "\n".join(self.functions)
        return f"""
{functions}
__global__ void {name}(U* out) {{
  __shared__ U all[128];
  const int lane = __lane_id();
  U x = threadIdx.x * 0x9E3779B97F4A7C15, *slots = all + threadIdx.x - lane;
  slots[lane] = 0;
  {call}
  out[threadIdx.x] = x;
}}
void check_{name}() {{
  {name}<<<1, {LANES}>>>(out);
  int width;
  wrong += hipDeviceSynchronize() + hipDeviceGetAttribute(&width, hipDeviceAttributeWarpSize, 0);
  for (int first = 0; first < {LANES}; first += width) {{
    const int count = std::min(width, {LANES} - first);
    U xs[64], slots[64] = {{}}, on = ~U(0) >> (64 - count);
    for (int lane = 0; lane < count; ++lane) xs[lane] = (first + lane) * 0x9E3779B97F4A7C15;
    {call_cpu}
    for (int lane = 0; lane < count; ++lane) compare("{name}", first + lane, xs[lane]);
  }}
}}"""


def drawn_program(seed, count):
    """It prints the first function whose results differ, and then ends with status 1."""
    names = [f"f{seed}_{at}" for at in range(count)]
    kinds = zip(cycle([Scalar, Lockstep]), names)
    sources = (kind(random.Random(name), name).source() for kind, name in kinds)
    checks = "".join(f"check_{name}();" for name in names)
    main = f"int main() {{ wrong = hipMallocManaged(&out, 8 * {LANES}); {checks} return !!wrong; }}"
    return "\n".join([START, *sources, main])
