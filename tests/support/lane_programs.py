"""Runs many one-line device functions in one program, on registers that a test fills and reads."""

import subprocess

import numpy as np

OPERANDS, REGISTER_BYTES = "abcde", 128

_SOURCE = """
#ifndef __GFX9__  // HIP 6's header refuses RDNA's waves of 64.
#undef __AMDGCN_WAVEFRONT_SIZE
#define __AMDGCN_WAVEFRONT_SIZE 32
#endif
#include <hip/hip_runtime.h>
#include <cstdio>

struct Register {
  char bytes[128];
  template <class T> __device__ operator T() const {
    T value;
    __builtin_memcpy(&value, bytes, sizeof value);
    return value;
  }
  template <class T> __device__ void set(T value) { __builtin_memcpy(bytes, &value, sizeof value); }
};
struct Lane { Register a, b, c, d, e; };

__global__ void run(const Lane* lanes, Register* results, int function) {
  const int lane = blockIdx.x * blockDim.x + threadIdx.x;
  const auto& [a, b, c, d, e] = lanes[lane];
  switch (function) {
CASES
  }
}

int main(int, char** words) {
  const int waves = atoi(words[2]), count = waves * WAVE;
  Lane* lanes;
  Register* results;
  if (hipMallocManaged(&lanes, count * sizeof *lanes)) return 2;
  if (hipMallocManaged(&results, count * sizeof *results)) return 2;
  if (fread(lanes, sizeof *lanes, count, stdin) != count) return 2;
  run<<<waves, WAVE>>>(lanes, results, atoi(words[1]));
  if (hipDeviceSynchronize()) return 1;
  fwrite(results, sizeof *results, count, stdout);
}
"""


class LaneProgram:
    def __init__(self, hipcc, folder, arch, wave, expressions):
        """Each expression is a call of a builtin, without `__builtin_amdgcn_`, on `OPERANDS`."""
        self.wave, self._expressions = wave, list(expressions)
        cases = (
            f"    case {at}: results[lane].set(__builtin_amdgcn_{expression}); break;"
            for at, expression in enumerate(self._expressions)
        )
        source, self._program = folder / "lanes.hip", folder / "lanes"
        source.write_text(_SOURCE.replace("CASES", "\n".join(cases)).replace("WAVE", str(wave)))
        mode = ["-mwavefrontsize64"] if wave == 64 and arch.startswith("gfx1") else []
        hipcc(f"--offload-arch={arch}", "-std=c++17", *mode, source, "-o", self._program)

    def attempt(self, expression, *operands):
        """Each operand has a row for each lane. Rows are added to fill the last wave."""
        waves = -(-len(operands[0]) // self.wave)
        lanes = np.zeros((waves * self.wave, len(OPERANDS), REGISTER_BYTES), np.uint8)
        for at, operand in enumerate(operands):
            rows = np.ascontiguousarray(operand).reshape(len(operand), -1).view(np.uint8)
            lanes[: len(rows), at, : rows.shape[1]] = rows
        command = [self._program, str(self._expressions.index(expression)), str(waves)]
        return subprocess.run(command, input=lanes.tobytes(), capture_output=True, timeout=60)

    def __call__(self, expression, dtype, count, *operands):
        """The first `count` items of each lane's result."""
        done = self.attempt(expression, *operands)
        assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()
        results = np.frombuffer(done.stdout, np.uint8).reshape(-1, REGISTER_BYTES)
        return results.view(dtype)[: len(operands[0]), :count]


def packed(codes, bits):
    """Rows of codes, each in `bits` bits from the lowest up, as rows of bytes."""
    spread = (np.asarray(codes, np.uint64)[..., None] >> np.arange(bits, dtype=np.uint64)) & 1
    return np.packbits(spread.astype(np.uint8).reshape(len(codes), -1), axis=1, bitorder="little")


def unpacked(rows, bits):
    spread = np.unpackbits(rows, axis=1, bitorder="little").reshape(len(rows), -1, bits)
    return (spread << np.arange(bits)).sum(axis=2).astype(np.uint8)
